"""The service's door to the line reader."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ocrserve import metrics
from ocrserve.document import Box
from ocrserve.errors import NotReady, PageError
from ocrserve.host import detect_device
from ocrserve.lines import stages
from ocrserve.lines.accelerator import Accelerator
from ocrserve.lines.device_process import FAILED
from ocrserve.lines.models import Steps
from ocrserve.lines.stages import Cut, Strips
from ocrserve.settings import Settings
from ocrserve.witness import Line

logger = logging.getLogger(__name__)

WorkerCall = Callable[..., Awaitable[Any]]
DEVICES = ("ascend", "cuda", "cpu", "off")
SHARE_COLUMNS = 16384
"""On the CPU, a page's strips are dealt to the workers in shares of about a second each."""


class LineReader:
    """`run` calls a function in a worker process, as `Ingestor.run` does."""

    def __init__(self, settings: Settings, run: WorkerCall) -> None:
        self._wanted = settings.line_reader
        self._run = run
        self._accelerator: Accelerator | None = None
        self.device: str = "off" if self._wanted == "off" else "cpu"
        self.fallback_reason: str | None = None

    async def start(self, model_device: str | None = None) -> None:
        """Call it after the engine's start, which measures the free memory of its device."""
        device: str = self._wanted
        if device == "auto":
            # An engine that is not this host's vLLM may have its device elsewhere.
            device = detect_device() if model_device == detect_device() else "cpu"
        if device not in ("cpu", "off") and self._accelerator is None:
            accelerator = Accelerator(device)
            try:
                reason = await accelerator.start()
            except BaseException:
                await accelerator.close()
                raise
            self._accelerator, self.device, self.fallback_reason = accelerator, device, None
            if reason:
                await self._fall_back(reason)
        self._report()

    async def close(self) -> None:
        accelerator, self._accelerator = self._accelerator, None
        if accelerator:
            await accelerator.close()

    async def read(self, pixels: np.ndarray, box: Box, owner: Hashable = None) -> tuple[Line, ...]:
        """The lines in grey or RGB pixels that lie at `box` on their page; none if it is off.

        Calls with one `owner` share a turn at the workers. Raises PageError as `run` does.
        """
        if self.device == "off":
            return ()
        if self._accelerator and owner is not None:
            # These calls are short. Behind all of a document's pages that wait to be drawn, they
            # would bring the lines too late to draft from.
            owner = LineReader, owner
        run = self._run if owner is None else partial(self._run, owner=owner)
        page = await self._find(run, pixels)
        if page is None:
            return ()
        steps = await self._recognise(run, page.strips)
        return await run(stages.assemble, page, steps, pixels.shape, box)

    async def _find(self, run: WorkerCall, pixels: np.ndarray) -> Cut | None:
        if self._accelerator:
            framed = await run(stages.frame, pixels)
            if framed is None:
                return None
            odds = await self._on_device(Accelerator.detect, framed.image)
            if odds is not None:
                return await run(stages.cut, pixels, framed.showing(odds))
        return await run(stages.detect_and_cut, pixels)

    async def _recognise(self, run: WorkerCall, strips: Strips) -> Steps:
        if steps := await self._on_device(Accelerator.recognise, strips):
            return steps
        calls = [asyncio.ensure_future(run(stages.recognise, share)) for share in _shares(strips)]
        try:
            return stages.end_to_end(await asyncio.gather(*calls))
        finally:
            for call in calls:
                call.cancel()

    async def _on_device(self, method: WorkerCall, work: np.ndarray | Strips) -> Any:
        """None if the CPU has to do it."""
        if self._accelerator:
            try:
                return await method(self._accelerator, work)
            except PageError as error:
                failed = error.code == FAILED
                await self._fall_back(error.message if failed else "its process crashed or hung")
            except NotReady:
                pass  # Another page's failure closed it.
        return None

    async def _fall_back(self, reason: str) -> None:
        if self._accelerator is None:
            return
        logger.warning(
            "The line reader cannot use the %s device (%s). It runs on the CPU, where a scan takes "
            "seconds. If the device is out of memory, lower --gpu-memory-utilization.",
            self.device,
            reason,
        )
        self.device, self.fallback_reason = "cpu", reason
        self._report()
        await self.close()

    def _report(self) -> None:
        for device in DEVICES:
            metrics.LINE_READER_ACTIVE.labels(device).set(device == self.device)
        metrics.LINE_READER_FALLBACK.set(self.fallback_reason is not None)


def _shares(strips: Strips) -> list[Strips]:
    edges = list(accumulate(strips.widths, initial=0))
    starts = np.unique(np.array(edges[:-1]) // SHARE_COLUMNS, return_index=True)[1].tolist()
    return [
        Strips(strips.pixels[:, edges[start] : edges[end]].copy(), strips.widths[start:end])
        for start, end in pairwise([*starts, len(strips.widths)])
    ]
