"""The stage that a start has reached, and the time that it has taken."""

import asyncio
import logging
import time
from contextvars import ContextVar
from enum import StrEnum
from itertools import count

from ocrserve import logs

REMINDER_SECONDS = 30

log = logging.getLogger(__name__)


class Stage(StrEnum):
    PREFLIGHT = "checking the model's files"
    IMPORT = "importing vLLM"
    CONFIGURE = "configuring the engine"
    LOAD = "loading the model"
    KNOWN_IMAGE = "reading the known image"


class StartProgress:
    def __init__(self) -> None:
        self.stage = Stage.LOAD
        self._entered: set[Stage] = set()
        self._began = time.monotonic()

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self._began)

    def enter(self, stage: Stage) -> None:
        self.stage = stage
        if stage not in self._entered:
            self._entered.add(stage)
            self._log("Starting: %s")

    async def show(self) -> None:
        """Until cancelled, keep a terminal's status line and the log from falling silent."""
        try:
            for tick in count(1):
                logs.show_status(f"Starting: {self.stage} ({self.seconds} s)")
                await asyncio.sleep(1)
                if tick % REMINDER_SECONDS == 0:
                    self._log("Still %s")
        finally:
            logs.show_status("")

    def _log(self, message: str) -> None:
        fields = {"stage": self.stage.name.lower(), "seconds": self.seconds}
        log.info(message, self.stage, extra={"fields": fields})


current: ContextVar[StartProgress | None] = ContextVar("progress", default=None)
"""Set by whoever starts an engine, so that the engine protocol needs no word about stages."""


def enter(stage: Stage) -> None:
    if progress := current.get():
        progress.enter(stage)
