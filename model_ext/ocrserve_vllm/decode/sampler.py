"""The sampler for vLLM's newer model runner: the n-gram ban, and a short way for greedy steps."""

from typing import Any

import numpy as np
import torch
from vllm.logger import init_logger
from vllm.sampling_params import SamplingParams
from vllm.v1.worker.gpu.sample.sampler import Sampler

from ocrserve_vllm.decode.device_ban import SlotBans
from ocrserve_vllm.repetition import TokenBan

logger = init_logger("vllm.ocrserve")


class OcrSampler(Sampler):
    def __init__(self, stock: Sampler) -> None:
        """Take over the state of the sampler that the runner has built."""
        self.__dict__.update(stock.__dict__)
        self.bans = SlotBans(self.req_states, len(self.needs_logits_processing))
        self._has_new_requests = True

    def add_request(self, req_idx: int, prompt_len: int, sampling_params: SamplingParams) -> None:
        super().add_request(req_idx, prompt_len, sampling_params)
        self._has_new_requests = True
        try:
            ban = TokenBan.from_extra_args(sampling_params.extra_args)
        except ValueError as error:
            # Too late to refuse the request: an exception here would end the engine.
            logger.warning("Decoding without the n-gram ban. %s", error)
            ban = None
        self.bans.assign(req_idx, ban)

    def apply_staged_writes(self) -> None:
        """The runner calls this every step, though only a new request changes anything."""
        if self._has_new_requests:
            super().apply_staged_writes()
        self._has_new_requests = False

    def sample(
        self,
        logits: torch.Tensor,
        expanded_idx_mapping: torch.Tensor,
        idx_mapping: torch.Tensor,
        idx_mapping_np: np.ndarray,
        *others: Any,
        return_logprobs: bool = False,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        slots = idx_mapping_np
        if self.bans.any_in(slots):
            # Log-probabilities are the model's own, from before the ban.
            logits = logits.clone() if return_logprobs else logits
            self.bans.apply(logits, slots)
        greedy = not self.sampling_states.temperature.np[slots].any()
        if greedy and not self.needs_logits_processing[slots].any():
            return logits.argmax(-1), logits
        return super().sample(
            logits, expanded_idx_mapping, idx_mapping, slots, *others, return_logprobs
        )
