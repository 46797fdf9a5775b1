"""The service's door to the line reader."""

import asyncio
import logging
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ocrserve import metrics
from ocrserve.document import Box
from ocrserve.host import detect_device
from ocrserve.lines import stages
from ocrserve.lines.accelerator import Accelerator, DeviceFailed
from ocrserve.lines.stages import Strips
from ocrserve.settings import Settings
from ocrserve.witness import Line
from ocrserve.workers.chain import Calls, Chain

logger = logging.getLogger(__name__)

Submit = Callable[..., Future[Any]]
DEVICES = ("ascend", "cuda", "cpu", "off")
SHARE_COLUMNS = 16384
"""On the CPU, a page's strips are dealt to the workers in shares of about a second each."""


class LineReader:
    """`submit` calls a function in a worker process, as `Ingestor.submit` does."""

    def __init__(self, settings: Settings, submit: Submit) -> None:
        self._wanted = settings.line_reader
        self._submit = submit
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

        Calls with one `owner` share a turn at the workers. Raises PageError if a worker fails.
        """
        if self.device == "off":
            return ()
        if accelerator := self._accelerator:
            # These calls are short. Behind all of a document's pages that wait to be drawn, they
            # would bring the lines too late to draft from.
            submit = partial(self._submit, owner=owner and (LineReader, owner))
            try:
                return await asyncio.wrap_future(
                    Chain(_on_device(accelerator, submit, pixels, box))
                )
            except DeviceFailed as failure:
                await self._fall_back(str(failure))
        submit = partial(self._submit, owner=owner)
        return await asyncio.wrap_future(Chain(_on_the_cpu(submit, pixels, box)))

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


def _on_device(
    accelerator: Accelerator, submit: Submit, pixels: np.ndarray, box: Box
) -> Calls[tuple[Line, ...]]:
    if (framed := (yield submit(stages.frame, pixels))) is None:
        return ()
    odds = yield accelerator.submit(framed.image)
    if (page := (yield submit(stages.cut, pixels, framed.showing(odds)))) is None:
        return ()
    steps = yield accelerator.submit(page.strips)
    return (yield submit(stages.assemble, page, steps, pixels.shape, box))


def _on_the_cpu(submit: Submit, pixels: np.ndarray, box: Box) -> Calls[tuple[Line, ...]]:
    if (page := (yield submit(stages.detect_and_cut, pixels))) is None:
        return ()
    calls, steps = [submit(stages.recognise, share) for share in _shares(page.strips)], []
    try:
        for call in calls:
            steps.append((yield call))
    finally:
        for call in calls:
            call.cancel()
    return (yield submit(stages.assemble, page, stages.end_to_end(steps), pixels.shape, box))


def _shares(strips: Strips) -> list[Strips]:
    edges = list(accumulate(strips.widths, initial=0))
    starts = np.unique(np.array(edges[:-1]) // SHARE_COLUMNS, return_index=True)[1].tolist()
    return [
        Strips(strips.pixels[:, edges[start] : edges[end]].copy(), strips.widths[start:end])
        for start, end in pairwise([*starts, len(strips.widths)])
    ]
