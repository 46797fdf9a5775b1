"""The sampler for vLLM's newer model runner: the n-gram ban, and a short way for greedy steps."""

from typing import Any

import numpy as np
import torch
from vllm.logger import init_logger
from vllm.sampling_params import SamplingParams
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.worker.gpu.sample.sampler import Sampler

from ocrserve_vllm.decode.device_ban import History, apply_ban
from ocrserve_vllm.repetition import Ban

logger = init_logger("vllm.ocrserve")


class OcrSampler(Sampler):
    def __init__(self, stock: Sampler) -> None:
        """Take over the state of the sampler that the runner has built."""
        self.__dict__.update(stock.__dict__)
        # Both by the runner's request slot.
        self._bans: dict[int, Ban] = {}
        self._has_ban = np.zeros(len(self.needs_logits_processing), dtype=bool)
        self._has_new_requests = True

    def add_request(self, req_idx: int, prompt_len: int, sampling_params: SamplingParams) -> None:
        super().add_request(req_idx, prompt_len, sampling_params)
        self._has_new_requests = True
        self._has_ban[req_idx] = False
        try:
            ban = Ban.from_extra_args(sampling_params.extra_args)
        except ValueError as error:
            # Too late to refuse the request: an exception here would end the engine.
            logger.warning("Decoding without the n-gram ban. %s", error)
            return
        if ban is not None and ban.can_fire:
            self._bans[req_idx], self._has_ban[req_idx] = ban, True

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
        if self._has_ban[slots].any():
            # Log-probabilities are the model's own, from before the ban.
            logits = logits.clone() if return_logprobs else logits
            self._ban(logits, slots)
        greedy = not self.sampling_states.temperature.np[slots].any()
        if greedy and not self.needs_logits_processing[slots].any():
            return logits.argmax(-1), logits
        return super().sample(
            logits, expanded_idx_mapping, idx_mapping, slots, *others, return_logprobs
        )

    def _ban(self, logits: torch.Tensor, slots: np.ndarray) -> None:
        groups: dict[Ban, list[tuple[int, int]]] = {}
        for row in np.flatnonzero(self._has_ban[slots]).tolist():
            slot = int(slots[row])
            groups.setdefault(self._bans[slot], []).append((row, slot))
        states = self.req_states
        history = History(states.all_token_ids.gpu, states.prompt_len.gpu, states.total_len.gpu)
        for ban, members in groups.items():
            pairs = async_tensor_h2d(members, device=logits.device, dtype=torch.int64)
            apply_ban(ban, logits, pairs[:, 0], history, pairs[:, 1])
