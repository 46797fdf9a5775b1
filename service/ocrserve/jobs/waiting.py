"""Requests that wait for a job to end."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Waiters:
    def __init__(self) -> None:
        self._events: dict[str, set[asyncio.Event]] = {}

    @property
    def job_ids(self) -> set[str]:
        return set(self._events)

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        self._events.setdefault(job_id, set()).add(event)
        try:
            yield event
        finally:
            self._events[job_id].remove(event)
            if not self._events[job_id]:
                del self._events[job_id]

    def wake(self, *job_ids: str) -> None:
        for job_id in job_ids:
            for event in self._events.get(job_id, ()):
                event.set()
