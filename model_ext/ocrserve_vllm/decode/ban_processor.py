"""The n-gram ban for vLLM's older model runner, which the CPU and Ascend builds use.

Name it in the engine's `logits_processors`. On CUDA that would force the older runner.
"""

from typing import Any

import torch
from vllm.sampling_params import SamplingParams
from vllm.v1.sample.logits_processor import BatchUpdate, LogitsProcessor
from vllm.v1.sample.logits_processor.builtin import process_dict_updates

from ocrserve_vllm.repetition import TokenBan

# A ban, and the runner's own list of the request's output, which it keeps extending.
Banned = tuple[TokenBan, list[int]]


def _track(params: SamplingParams, _prompt: list[int] | None, output: list[int]) -> Banned | None:
    ban = TokenBan.from_extra_args(params.extra_args)
    return None if ban is None else (ban, output)


class BanProcessor(LogitsProcessor):
    """Visits only the requests that asked for the ban, and writes to the device once a step."""

    def __init__(self, vllm_config: Any, device: torch.device, is_pin_memory: bool) -> None:
        self._rows: dict[int, Banned] = {}

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        TokenBan.from_extra_args(sampling_params.extra_args)

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: BatchUpdate | None) -> None:
        process_dict_updates(self._rows, batch_update, _track)

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        cells = [
            (row, token)
            for row, (ban, output) in self._rows.items()
            for token in ban.banned(output)
        ]
        if cells:
            rows, tokens = torch.tensor(cells).to(logits.device).unbind(1)
            logits[rows, tokens] = -torch.inf
        return logits
