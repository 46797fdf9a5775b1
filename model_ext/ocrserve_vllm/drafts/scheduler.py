"""Schedules rounds of drafting in place of a decode step, for `runner` to run back to back.

vLLM is not told of the speculation. It reserves room for the longest outcome, as it does for a
burst, and gets the rest back with the output. So steps without drafts keep all their fast paths.
"""

from typing import Any, ClassVar, NamedTuple

from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.metrics.stats import RequestSpecDecodeMetrics
from vllm.v1.request import Request

from ocrserve_vllm.decode.burst_scheduler import BurstScheduler
from ocrserve_vllm.drafts.pause import Pause
from ocrserve_vllm.drafts.script import MOST_DRAFTED, ROUND_TOKENS, asked_for

ROUNDS_FIELD = "ocrserve_rounds"
ROUNDS = 6
"""More would delay new pages, and waste more rounds on finished ones."""


class Rounds(NamedTuple):
    number: int
    prompts: frozenset[str]
    """The requests that read a part of their prompt first. The others have only the rounds."""
    unfinished: frozenset[str]
    """Those of them whose prompt goes on in the next step, and which sit the rounds out."""


def _allows_rounds(request: Request) -> bool:
    params = request.sampling_params
    return not (
        request.use_structured_output
        or request.resumable
        or params.num_logprobs
        or params.prompt_logprobs is not None
    )


class DraftScheduler(BurstScheduler):
    most_drafted_requests: ClassVar[int] = 0
    """The largest batch that can be drafted. Only a DraftRunner in this process raises it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.num_lookahead_tokens = max(self.num_lookahead_tokens, ROUNDS * ROUND_TOKENS)
        self._pause = Pause()
        self._ended: Rounds | None = None

    def _rounds_for(self, plan: SchedulerOutput) -> int:
        scheduled = [(self.requests[name], n) for name, n in plan.num_scheduled_tokens.items()]
        if (
            self._pause.holds_this_step()
            or len(scheduled) > self.most_drafted_requests
            or not any(asked_for(request.sampling_params) for request, _ in scheduled)
            or not all(_allows_rounds(request) for request, _ in scheduled)
        ):
            return 0
        longest = max(request.num_computed_tokens + tokens for request, tokens in scheduled)
        room: int = max((self.max_model_len - 1 - longest) // ROUND_TOKENS, 0)
        return min(ROUNDS, room)

    def _update_after_schedule(self, scheduler_output: SchedulerOutput) -> None:
        number = self._rounds_for(scheduler_output)
        if not number:
            super()._update_after_schedule(scheduler_output)
            return
        names = scheduler_output.num_scheduled_tokens.keys()

        def in_prompt() -> frozenset[str]:
            return frozenset(name for name in names if self.requests[name].is_prefill_chunk)

        prompts = in_prompt() | {new.req_id for new in scheduler_output.scheduled_new_reqs}
        AsyncScheduler._update_after_schedule(self, scheduler_output)
        rounds = Rounds(number, prompts, unfinished=in_prompt())
        for name in names - rounds.unfinished:
            self._reserve(self.requests[name], number * ROUND_TOKENS)
        setattr(scheduler_output, ROUNDS_FIELD, rounds)
        self._pause.restart()

    @staticmethod
    def _reserve(request: Request, tokens: int) -> None:
        request.num_computed_tokens += tokens
        request.num_output_placeholders += tokens

    def update_from_output(self, scheduler_output: SchedulerOutput, output: Any) -> Any:
        self._ended = getattr(scheduler_output, ROUNDS_FIELD, None)
        outputs = super().update_from_output(scheduler_output, output)
        self._pause.decide()
        return outputs

    def _update_request_with_output(
        self, request: Request, new_token_ids: list[int], is_stale: bool = False
    ) -> tuple[list[int], bool]:
        rounds = self._ended
        if rounds and not is_stale:  # A preempted request's counts have been reset.
            self._reserve(request, len(new_token_ids) - 1 - rounds.number * ROUND_TOKENS)
        kept, stopped = super()._update_request_with_output(request, new_token_ids, is_stale)
        if rounds:
            in_rounds = len(kept) - (request.request_id in rounds.prompts)
            if not stopped:
                self._pause.note(in_rounds / rounds.number)
            if asked_for(request.sampling_params):
                _count(request, rounds.number, accepted=max(in_rounds - rounds.number, 0))
        return kept, stopped


def _count(request: Request, rounds: int, accepted: int) -> None:
    """vLLM sends these counts with the request's last output. Only their sums are exact."""
    if request.spec_decode_metrics is None:
        request.spec_decode_metrics = RequestSpecDecodeMetrics.new(MOST_DRAFTED)
    counts, (each, more) = request.spec_decode_metrics, divmod(accepted, rounds)
    counts.num_draft_tokens += rounds * MOST_DRAFTED
    counts.histogram[each] += rounds - more
    if more:
        counts.histogram[each + 1] += more
