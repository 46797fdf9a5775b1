"""Watches the engine, and fails everything in flight when it dies or stalls."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager

from ocrserve.engine.base import Chunk, Engine, Generation
from ocrserve.errors import EngineFailed, InvalidOption

TICK_SECONDS = 0.25

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, engine: Engine | None) -> None:
        self.failure: str | None = None
        self.drafting = False
        """Drafts have passed their check at start-up."""
        self._engine = engine
        self._generating = 0
        self._silent_seconds = 0.0
        self._guarded: set[asyncio.Timeout] = set()

    async def generate(self, generation: Generation) -> AsyncGenerator[Chunk, None]:
        if self._engine is None:
            raise InvalidOption("No model is loaded. Ask for mode=fast.")
        self._generating += 1
        try:
            async with aclosing(self._engine.generate(generation)) as chunks:
                async for chunk in chunks:
                    self._silent_seconds = 0.0
                    yield chunk
        except EngineFailed:
            self.fail("The engine died.")
            self.require_alive()
        finally:
            self._generating -= 1

    def require_alive(self) -> None:
        if self.failure:
            raise EngineFailed(f"{self.failure} Try again once the service has restarted.")

    @asynccontextmanager
    async def guard(self) -> AsyncIterator[None]:
        """Interrupt the body with EngineFailed as soon as the engine fails."""
        self.require_alive()
        try:
            async with asyncio.timeout(None) as scope:
                self._guarded.add(scope)
                try:
                    yield
                finally:
                    self._guarded.discard(scope)
        except TimeoutError:
            self.require_alive()
            raise

    async def watch(self, stall_timeout: float) -> None:
        """Return once the engine has failed."""
        while self.failure is None:
            await asyncio.sleep(TICK_SECONDS)
            # Silence adds up across requests, or impatient clients would hide a stall for ever.
            if self._generating:
                self._silent_seconds += TICK_SECONDS
            if self._engine and not self._engine.alive:
                self.fail("The engine died.")
            elif self._silent_seconds > stall_timeout:
                self.fail(f"The engine wrote nothing for {stall_timeout:g} s.")

    def fail(self, reason: str) -> None:
        if self.failure is None:
            self.failure = reason
            log.critical("%s", reason)
            for scope in self._guarded:
                scope.reschedule(asyncio.get_running_loop().time())
