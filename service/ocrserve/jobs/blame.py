"""Finds the page that kills the engine, without failing those that were only there with it.

A page gets strikes when a reading of it is cut short. One that is a death short of the limit is
read alone, and only there can it get the strikes that fail it. A drain gives none.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

ENGINE_DEATH = 3
"""Strikes for a page that was in the engine when it died or stalled."""
DISAPPEARANCE = 1
"""For a page whose whole process vanished, which is seldom the page's doing, but can be."""
LEAST_DEATHS = 2
"""The first death does not tell which page it was."""


class Blame:
    def __init__(self, deaths: int) -> None:
        self.guilty_at = ENGINE_DEATH * max(deaths, LEAST_DEATHS)
        self.suspect_at = self.guilty_at - ENGINE_DEATH
        self._turnstile = asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()
        self._empty.set()

    @asynccontextmanager
    async def together(self) -> AsyncIterator[None]:
        async with self._turnstile:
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
        async with self._turnstile:
            await self._empty.wait()
            yield
