"""Schedules rounds of drafting after a step, for `runner` to run back to back on the device.

vLLM is not told of the speculation. It reserves room for the longest outcome, as it does for a
burst, and gets the rest back with the output. So steps without drafts keep all their fast paths.
"""

from typing import Any, ClassVar, NamedTuple

from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.metrics.stats import RequestSpecDecodeMetrics
from vllm.v1.request import Request

from ocrserve_vllm.decode.burst_scheduler import BurstScheduler
from ocrserve_vllm.drafts.script import MOST_DRAFTED, asked_for

ROUNDS_FIELD = "ocrserve_rounds"
ROUNDS = 6
"""More would delay new pages, and waste more rounds on finished ones."""
LARGE_BATCH, DRAFTED_IN_LARGE_BATCH = 64, 5
"""In a large batch the arithmetic is no longer free, and a draft's end does not pay for it."""
BREAK_EVEN = 1.6
"""Tokens a round below which plain steps are faster."""
LONGEST_PAUSE = 32
"""Steps without drafts before they are tried again."""


def width_for(requests: int) -> int:
    """The tokens that a round verifies for each request: its last one, and a draft."""
    return 1 + (MOST_DRAFTED if requests <= LARGE_BATCH else DRAFTED_IN_LARGE_BATCH)


class Rounds(NamedTuple):
    number: int
    width: int


def _allows_rounds(request: Request, scheduled: int) -> bool:
    params = request.sampling_params
    known = request.num_tokens + request.num_output_placeholders
    return not (
        request.num_computed_tokens + scheduled < known
        or request.use_structured_output
        or request.resumable
        or params.num_logprobs
        or params.prompt_logprobs is not None
    )


class DraftScheduler(BurstScheduler):
    most_drafted_requests: ClassVar[int] = 0
    """The largest batch that can be drafted. Only a DraftRunner in this process raises it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.num_lookahead_tokens = max(self.num_lookahead_tokens, ROUNDS * width_for(1))
        self._pause = self._paused_for = 0
        self._ended: Rounds | None = None
        self._tokens_a_round: list[float] = []

    def _rounds_for(self, plan: SchedulerOutput) -> Rounds | None:
        scheduled = [(self.requests[name], n) for name, n in plan.num_scheduled_tokens.items()]
        self._paused_for += 1
        if (
            len(scheduled) > self.most_drafted_requests
            or self._paused_for <= self._pause
            or not any(asked_for(request.sampling_params) for request, _ in scheduled)
            or not all(_allows_rounds(*each) for each in scheduled)
        ):
            return None
        width = width_for(len(scheduled))
        longest = max(request.num_computed_tokens + tokens for request, tokens in scheduled)
        number = min(ROUNDS, (self.max_model_len - 1 - longest) // width)
        return Rounds(number, width) if number > 0 else None

    def _update_after_schedule(self, scheduler_output: SchedulerOutput) -> None:
        rounds = self._rounds_for(scheduler_output)
        if rounds is None:
            super()._update_after_schedule(scheduler_output)
            return
        AsyncScheduler._update_after_schedule(self, scheduler_output)
        for name in scheduler_output.num_scheduled_tokens:
            self._reserve(self.requests[name], rounds.number * rounds.width)
        setattr(scheduler_output, ROUNDS_FIELD, rounds)
        self._paused_for = 0

    @staticmethod
    def _reserve(request: Request, tokens: int) -> None:
        request.num_computed_tokens += tokens
        request.num_output_placeholders += tokens

    def update_from_output(self, scheduler_output: SchedulerOutput, output: Any) -> Any:
        self._ended, self._tokens_a_round = getattr(scheduler_output, ROUNDS_FIELD, None), []
        outputs = super().update_from_output(scheduler_output, output)
        if yields := self._tokens_a_round:
            paid = sum(yields) >= BREAK_EVEN * len(yields)
            self._pause = 0 if paid else min(2 * self._pause + 1, LONGEST_PAUSE)
        return outputs

    def _update_request_with_output(
        self, request: Request, new_token_ids: list[int], is_stale: bool = False
    ) -> tuple[list[int], bool]:
        rounds, in_rounds = self._ended, len(new_token_ids) - 1
        if rounds and not is_stale:  # A preempted request's counts have been reset.
            self._reserve(request, in_rounds - rounds.number * rounds.width)
        kept, stopped = super()._update_request_with_output(request, new_token_ids, is_stale)
        if rounds:
            self._tokens_a_round.append(in_rounds / rounds.number)
            if asked_for(request.sampling_params):
                _count(request, rounds, accepted=max(len(kept) - 1 - rounds.number, 0))
        return kept, stopped


def _count(request: Request, rounds: Rounds, accepted: int) -> None:
    """vLLM sends these counts with the request's last output. Only their sums are exact."""
    if request.spec_decode_metrics is None:
        request.spec_decode_metrics = RequestSpecDecodeMetrics.new(MOST_DRAFTED)
    counts, (each, more) = request.spec_decode_metrics, divmod(accepted, rounds.number)
    counts.num_draft_tokens += rounds.number * (rounds.width - 1)
    counts.histogram[each] += rounds.number - more
    if more:
        counts.histogram[each + 1] += more
