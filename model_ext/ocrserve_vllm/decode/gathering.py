"""Holds a request's tokens in the engine until there are enough to send.

vLLM's `stream_interval` holds them in the front end, whose event loop has by then paid for every
step of every request.
"""

import time
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from vllm.v1.metrics.stats import SchedulerStats

_PLAIN = {"request_id", "new_token_ids", "num_nans_in_logits"}
BUSY_INTERVALS = 4
"""So many intervals hold most pages' whole answer. A loop, which is rare, runs on that much."""
QUIET_SECONDS = 2
"""After such a silence one interval is enough, or a slow engine would be taken for stalled."""


class Gatherer:
    def __init__(self, interval: int) -> None:
        self._interval = interval
        self._held: dict[str, list[int]] = {}
        self._released_at = time.monotonic()
        self._queues = SchedulerStats()
        """The counts of running and waiting requests that were last sent."""

    def release(self, outputs: list[Any]) -> list[Any]:
        """Those of a step's outputs that go out now, each after the tokens held for it."""
        released, now = [], time.monotonic()
        is_busy = now - self._released_at < QUIET_SECONDS
        enough = self._interval * (BUSY_INTERVALS if is_busy else 1)
        for output in outputs:
            tokens = self._held.pop(output.request_id, []) + output.new_token_ids
            if len(tokens) < enough and _has_only_tokens(output):
                self._held[output.request_id] = tokens
            else:
                output.new_token_ids = tokens
                released.append(output)
                self._released_at = now
        return released

    def is_news(self, message: Any) -> bool:
        """Whether a step's message is worth waking the front end for.

        While requests run, the use of the cache is not: it goes with the next tokens.
        """
        has_results = bool(message.outputs or message.finished_requests)
        if (stats := message.scheduler_stats) is None:
            return has_results
        is_as_before = replace(stats, kv_cache_usage=0.0) == self._queues
        self._queues = SchedulerStats(
            num_running_reqs=stats.num_running_reqs,
            num_waiting_reqs=stats.num_waiting_reqs,
            num_skipped_waiting_reqs=stats.num_skipped_waiting_reqs,
        )
        return has_results or not (is_as_before and stats.num_running_reqs)

    def forget(self, requests: Collection[str]) -> None:
        for name in requests:
            self._held.pop(name, None)


def _has_only_tokens(output: Any) -> bool:
    """Any other field, such as a probability or the end, belongs to this step's tokens."""
    fields = (getattr(output, name) for name in output.__struct_fields__ if name not in _PLAIN)
    return all(field is None for field in fields)
