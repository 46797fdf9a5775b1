"""Finds the page that crashes the engine, without failing those that were in it at the time.

A page gets strikes when a crash interrupts it. Once it is one crash short of the limit it is read
alone, and only then can it get the strikes that fail it. A normal shutdown gives none.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

ENGINE_CRASH = 3
"""Strikes for a page that was in the engine when it died or stalled."""
LOST_PROCESS = 1
"""Strikes for a page whose whole process was lost, which a page seldom causes."""
LEAST_CRASHES = 2
"""The first crash does not tell which page caused it."""


class CrashIsolation:
    """A lock that pages share, unless one must have the engine to itself."""

    def __init__(self, crashes: int) -> None:
        self.fail_at = ENGINE_CRASH * max(crashes, LEAST_CRASHES)
        self.isolate_at = self.fail_at - ENGINE_CRASH
        self._entry = asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()
        self._empty.set()

    @asynccontextmanager
    async def together(self) -> AsyncIterator[None]:
        async with self._entry:
            self._inside += 1
            self._empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._empty.set()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._entry:
            await self._empty.wait()
            yield
