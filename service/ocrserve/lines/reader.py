"""The service's door to the line reader."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any

import numpy as np

from ocrserve import metrics
from ocrserve.document import Box
from ocrserve.lines.assembly import read_lines
from ocrserve.settings import Settings
from ocrserve.witness import Line

Run = Callable[..., Awaitable[Any]]


class LineReader:
    def __init__(self, settings: Settings, run: Run) -> None:
        self._run = run
        self.device: str = "off" if settings.line_reader == "off" else "cpu"
        self.fallback_reason: str | None = None

    async def start(self, model_device: str | None = None) -> None:
        """Call it once the engine has started and taken its share of the device's memory."""
        metrics.LINE_READER_ACTIVE.labels(self.device).set(1)

    async def close(self) -> None:
        metrics.LINE_READER_ACTIVE.labels(self.device).set(0)

    async def read(self, pixels: np.ndarray, box: Box, owner: Hashable = None) -> tuple[Line, ...]:
        """The lines in grey or RGB pixels that lie at `box`. None if the reader is off."""
        if self.device == "off":
            return ()
        return await self._run(read_lines, pixels, box)
