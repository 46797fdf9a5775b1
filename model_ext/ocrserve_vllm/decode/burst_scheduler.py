"""Schedules several decode steps at once, for `burst_worker` to run back to back.

vLLM's Python takes longer over a step than the GPU does, whether it holds one page or hundreds.
A burst pays for scheduling, and for each request's output, once in several tokens. Tokens past a
request's end are dropped by vLLM, as are those of a step it had scheduled ahead.
"""

from typing import Any, ClassVar

from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.request import Request

from ocrserve_vllm.decode.gathering import Gatherer

# A longer burst would delay new pages, and waste more steps on finished ones.
BURST_STEPS = 8
STEPS_FIELD = "ocrserve_steps"
ENCODED_STEPS = 3
"""vLLM keeps one step's image embeddings, which halves the pages of each of the two steps in
flight. The third share is for a page whose prompt lies across two steps."""


def _can_burst(request: Request) -> bool:
    return not (
        request.is_prefill_chunk
        or request.use_structured_output
        or request.resumable
        or request.sampling_params.num_logprobs is not None
    )


class BurstScheduler(AsyncScheduler):
    most_requests: ClassVar[int] = 0
    """The largest batch that can burst. Only a BurstWorker in this process raises it."""
    encoder_cache_manager: Any

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if not options["vllm_config"].scheduler_config.async_scheduling:
            return Scheduler(*args, **options)
        return super().__new__(cls)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._gatherer = Gatherer(self.scheduler_config.stream_interval)
        cache = self.encoder_cache_manager
        self.encoder_cache_manager = cache.create_manager(
            cache_size=ENCODED_STEPS * cache.cache_size, vllm_config=self.vllm_config
        )
        if self.most_requests:
            # Every request always holds cache slots for a whole burst.
            self.num_lookahead_tokens = BURST_STEPS - 1

    def _update_after_schedule(self, scheduler_output: SchedulerOutput) -> None:
        requests = [self.requests[name] for name in scheduler_output.num_scheduled_tokens]
        decoding = (
            0 < len(requests) == scheduler_output.total_num_scheduled_tokens <= self.most_requests
            and not scheduler_output.scheduled_new_reqs
            and all(map(_can_burst, requests))
        )
        super()._update_after_schedule(scheduler_output)
        if not decoding:
            return
        room = self.max_model_len - 1 - max(request.num_computed_tokens for request in requests)
        further = min(BURST_STEPS - 1, room)
        for request in requests:
            request.num_computed_tokens += further
            request.num_output_placeholders += further
        setattr(scheduler_output, STEPS_FIELD, 1 + further)

    def update_from_output(self, scheduler_output: SchedulerOutput, output: Any) -> Any:
        by_client = super().update_from_output(scheduler_output, output)
        for outputs in by_client.values():
            outputs.outputs = self._gatherer.release(outputs.outputs)
        self._gatherer.forget(scheduler_output.finished_req_ids)  # The aborted ones.
        return {client: each for client, each in by_client.items() if self._gatherer.is_news(each)}
