"""Makes a stand-in write given answers, since it would accept no draft of its own accord.

Only the last choice of each token is replaced. The proposer, the verification and all of the
model's arithmetic run as ever, with drafts and without.
"""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl

from benchmarks.drafts.kernel_times import KernelTimes
from ocrserve_vllm.drafts.verifier import Verifier
from ocrserve_vllm.drafts.worker import DraftingWorker, Refusal

ANSWER_KEY = "forced_answer"
MOST_ANSWERS, MOST_TOKENS = 1024, 8192
FREE = -1
PADDING_TOKEN = 2


@triton.jit
def _force(chosen, slots, positions, requests, answers, MOST_TOKENS: tl.constexpr):
    """One launch, so that forcing adds next to nothing to a plain step."""
    row = tl.program_id(0)
    request = requests + 2 * tl.maximum(tl.load(slots + row), 0)
    written = tl.maximum(tl.load(positions + row) - tl.load(request + 1), 0)
    token = tl.load(answers + tl.load(request) * MOST_TOKENS + tl.minimum(written, MOST_TOKENS - 1))
    tl.store(chosen + row, token, mask=token >= 0)


class Forcing:
    def __init__(self, runner: Any) -> None:
        self.answers = torch.full((1 + MOST_ANSWERS, MOST_TOKENS), FREE, device=runner.device)
        """The first row is for requests that are left alone."""
        self._requests = torch.zeros(
            (runner.max_num_reqs, 2), dtype=torch.long, device=runner.device
        )
        self.spoiled = torch.zeros((), dtype=torch.bool, device=runner.device)
        """Every draft is to be found wrong."""
        sampler = runner.sampler
        add_request, sample = sampler.add_request, sampler.sample
        propose, choose = Verifier.propose, Verifier.choose

        def add(slot: int, prompt_length: int, params: Any) -> None:
            add_request(slot, prompt_length, params)
            self._requests[slot, 0].fill_(1 + (params.extra_args or {}).get(ANSWER_KEY, FREE))
            self._requests[slot, 1].fill_(prompt_length - 1)

        def forced_sample(
            logits: torch.Tensor, slots: torch.Tensor, *rest: Any, **options: Any
        ) -> Any:
            chosen, processed = sample(logits, slots, *rest, **options)
            return self._force(chosen, slots, positions=rest[2]), processed

        def spoiled_drafts(verifier: Verifier, slots: torch.Tensor) -> Any:
            drafts, odds = propose(verifier, slots)
            drafts[:, 1:].masked_fill_(self.spoiled, PADDING_TOKEN)
            return drafts, odds

        def forced_choice(verifier: Verifier, hidden: Any, slots: Any, positions: Any) -> Any:
            return self._force(choose(verifier, hidden, slots, positions), slots, positions)

        sampler.add_request, sampler.sample = add, forced_sample
        Verifier.propose, Verifier.choose = spoiled_drafts, forced_choice

    def _force(self, chosen: torch.Tensor, slots: torch.Tensor, positions: torch.Tensor) -> Any:
        _force[(len(chosen),)](
            chosen, slots, positions, self._requests, self.answers, MOST_TOKENS, num_warps=1
        )
        return chosen


class ForcingWorker(DraftingWorker):
    @torch.inference_mode()
    def ocrserve_start_drafts(self, number_tokens: Sequence[Sequence[int]]) -> Refusal | None:
        self._forcing = Forcing(self.model_runner)
        return super().ocrserve_start_drafts(number_tokens)

    @torch.inference_mode()
    def force_answers(self, answers: list[list[int]]) -> None:
        for row, tokens in zip(self._forcing.answers[1 : 1 + len(answers)], answers, strict=True):
            row.fill_(tokens[-1])[: len(tokens)] = torch.tensor(tokens[:MOST_TOKENS])

    @torch.inference_mode()
    def spoil_drafts(self, spoiled: bool) -> None:
        self._forcing.spoiled.fill_(spoiled)

    def start_timing_kernels(self) -> None:
        self._kernel_times = KernelTimes()

    def kernel_times(self) -> list[tuple[str, float]]:
        return self._kernel_times.stop()
