"""Gathers the pages that wait for the line reader's device into batches."""

import asyncio
from collections import deque
from typing import Any

import numpy as np

from ocrserve.errors import PageError, StartupError
from ocrserve.lines import device_process
from ocrserve.lines.models import Steps
from ocrserve.lines.stages import Strips
from ocrserve.workers.pool import Pool

START_SECONDS, BATCH_SECONDS = 600, 120
MAX_BATCH = 16
"""Pages. Larger batches are hardly fuller, and would keep their first page waiting."""


class Accelerator:
    """The networks run in a process of their own. In the service's, every launch would wait for
    the event loop's turn at the interpreter, and a fault of the device would last until a restart.

    `detect` and `recognise` raise PageError if the device or its process has failed.
    """

    def __init__(self, device: str) -> None:
        self._device = device
        self._pool = Pool(1, memory_bytes=None)
        self._waiting: deque[tuple[np.ndarray | Strips, asyncio.Future[Any]]] = deque()
        self._feeder: asyncio.Task[None] | None = None

    async def start(self) -> str | None:
        """The reason, if the device cannot be used."""
        try:
            await self._pool.start()
            return await self._call(device_process.check, timeout=START_SECONDS)
        except (PageError, StartupError):
            return "its process crashed or did not start"

    async def close(self) -> None:
        await self._pool.close()
        if self._feeder:
            await self._feeder

    async def detect(self, image: np.ndarray) -> np.ndarray:
        return await self._submit(image)

    async def recognise(self, strips: Strips) -> Steps:
        return await self._submit(strips)

    def _submit(self, work: np.ndarray | Strips) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        if self._feeder is None or self._feeder.done():
            self._feeder = asyncio.create_task(self._feed())
        return future

    async def _feed(self) -> None:
        """Whatever arrives while the device works on one batch makes up the next."""
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
            batch = [(work, future) for work, future in batch if not future.cancelled()]
            batch.sort(key=lambda item: isinstance(item[0], Strips))
            images = [work for work, _ in batch if not isinstance(work, Strips)]
            pages = [work for work, _ in batch[len(images) :]]
            try:
                maps, steps = await self._call(device_process.run, images, pages)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
                continue
            for (_, future), result in zip(batch, maps + steps, strict=True):
                if not future.done():
                    future.set_result(result)

    async def _call(self, function: Any, *arguments: Any, timeout: float = BATCH_SECONDS) -> Any:
        return await self._pool.call(
            function, self._device, *arguments, owner=None, timeout=timeout
        )
