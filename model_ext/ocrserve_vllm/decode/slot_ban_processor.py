"""The n-gram ban as a logits processor of vLLM's newer model runner, which takes them from 0.35.

Name it in the engine's `logits_processors`.
"""

from typing import Any

import torch
from vllm.sampling_params import SamplingParams
from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

from ocrserve_vllm.decode.device_ban import SlotBans
from ocrserve_vllm.repetition import TokenBan


class SlotBanProcessor(LogitsProcessor):
    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._bans = SlotBans(req_states, req_states.max_num_reqs)

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        TokenBan.from_extra_args(sampling_params.extra_args)

    def add_request(self, req_idx: int, sampling_params: SamplingParams) -> bool:
        return self._bans.assign(req_idx, TokenBan.from_extra_args(sampling_params.extra_args))

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        # Under speculation a request has several rows, whose drafts are not in its history yet.
        if len(logits) == len(ctx.idx_mapping_np):
            self._bans.apply(logits, ctx.idx_mapping_np)
        return logits
