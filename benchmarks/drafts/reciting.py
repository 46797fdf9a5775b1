"""The engine's side of `event_loop`: the GPU's scheduler, with recorded answers for a model."""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from vllm.v1.outputs import ModelRunnerOutput

from benchmarks.drafts.recorded import ANSWER_KEY
from ocrserve_vllm.drafts.scheduler import ROUNDS_FIELD, DraftScheduler
from ocrserve_vllm.worker import KernelReport

ROUND_SECONDS = 0.002
"""An H100's pace with one page: the fastest, and so the one with the most steps a second."""
TOKENS_A_ROUND = 3.5


class RecitingScheduler(DraftScheduler):
    def __new__(cls, *_: Any, **__: Any) -> Any:
        """vLLM's CPU build never schedules ahead, for which we would give its plain scheduler."""
        return object.__new__(cls)

    def _update_after_schedule(self, plan: Any) -> None:
        super()._update_after_schedule(plan)
        names = plan.num_scheduled_tokens
        plan.writing = {name for name in names if not self.requests[name].is_prefill_chunk}


class Recital:
    """Takes the model runner's place."""

    def __init__(self, answers: Sequence[Sequence[int]]) -> None:
        self._answers = answers
        self._unwritten: dict[str, Iterator[int]] = {}

    def execute_model(self, plan: Any, *_: Any) -> ModelRunnerOutput:
        for name in plan.finished_req_ids:
            self._unwritten.pop(name, None)
        for new in plan.scheduled_new_reqs:
            answer = self._answers[new.sampling_params.extra_args[ANSWER_KEY]]
            self._unwritten[new.req_id] = iter(answer)
        rounds, names = getattr(plan, ROUNDS_FIELD, None), list(plan.num_scheduled_tokens)
        time.sleep(ROUND_SECONDS * (rounds.number if rounds else 1))
        count = int(rounds.number * TOKENS_A_ROUND) if rounds else 1
        written = [
            list(islice(self._unwritten[name], count)) if name in plan.writing else []
            for name in names
        ]
        return ModelRunnerOutput(names, {name: row for row, name in enumerate(names)}, written)


class RecitingWorker(KernelReport):
    vllm_config: Any

    def ocrserve_start_drafts(self, number_tokens: Sequence[Sequence[int]]) -> None:
        DraftScheduler.most_drafted_requests = self.vllm_config.scheduler_config.max_num_seqs

    def ocrserve_revise_script(self, key: str, packed: bytes) -> None:
        """The answers are fixed, so a script changes nothing."""

    def recite(self, answers: list[list[int]]) -> None:
        self.model_runner.execute_model = Recital(answers).execute_model
