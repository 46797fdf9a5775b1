"""The stage that a start has reached, and the time that it has taken."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from enum import StrEnum

from ocrserve import logs

REMINDER_SECONDS = 30

log = logging.getLogger(__name__)


class Stage(StrEnum):
    PREFLIGHT = "checking the model's files"
    IMPORT = "importing vLLM"
    CONFIGURE = "configuring the engine"
    LOAD = "loading the model"
    LINE_READER = "starting the line reader"
    KNOWN_IMAGE = "reading the known image"


class StartProgress:
    def __init__(self) -> None:
        self.stage = Stage.LOAD  # For an engine that names no stage.
        self._entered: set[Stage] = set()
        self._began = time.monotonic()
        self._logged_at = 0

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self._began)

    def enter(self, stage: Stage) -> None:
        self.stage = stage
        if stage not in self._entered:
            self._entered.add(stage)
            self._log("Starting: %s")

    @asynccontextmanager
    async def shown(self) -> AsyncIterator[None]:
        """Follow the stages of the body, on a terminal's status line and in the log."""
        token, ticking = _current.set(self), asyncio.create_task(self._tick())
        try:
            yield
        finally:
            ticking.cancel()
            _current.reset(token)

    async def _tick(self) -> None:
        try:
            while True:
                logs.show_status(f"Starting: {self.stage} ({self.seconds} s)")
                await asyncio.sleep(1)
                if self.seconds - self._logged_at >= REMINDER_SECONDS:
                    self._log("Still %s")
        finally:
            logs.show_status("")

    def _log(self, message: str) -> None:
        self._logged_at = self.seconds
        fields = {"stage": self.stage.name.lower(), "seconds": self.seconds}
        log.info(message, self.stage, extra={"fields": fields})


_current: ContextVar[StartProgress | None] = ContextVar("progress", default=None)
"""Set by whoever starts an engine, so that the engine protocol needs no word about stages."""


def enter(stage: Stage) -> None:
    if progress := _current.get():
        progress.enter(stage)
