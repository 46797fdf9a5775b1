"""Gathers the pages that wait for the line reader's device into batches."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np

from ocrserve.errors import PageError, StartupError
from ocrserve.lines import device_process
from ocrserve.lines.stages import Strips
from ocrserve.workers.pool import Pool

START_SECONDS, BATCH_SECONDS = 600, 120
MAX_BATCH = 16
"""Pages. Larger batches are hardly fuller, and would keep their first page waiting."""

_Item = tuple[np.ndarray | Strips, Future[Any]]


class DeviceFailed(Exception):
    """The device or its process has failed. The message says how."""


class Accelerator:
    """The networks run in a process of their own. In the service's, every launch would wait for
    the event loop's turn at the interpreter, and a fault of the device would last until a restart.
    """

    def __init__(self, device: str) -> None:
        self._device = device
        self._pool = Pool(1, memory_bytes=None)
        self._lock = threading.Lock()
        self._waiting: deque[_Item] = deque()
        self._busy = False

    async def start(self) -> str | None:
        """The reason, if the device cannot be used."""
        try:
            await self._pool.start()
            return await asyncio.wrap_future(
                self._call(device_process.check, timeout=START_SECONDS)
            )
        except (PageError, StartupError):
            return "its process crashed or did not start"

    async def close(self) -> None:
        await self._pool.close()

    def submit(self, work: np.ndarray | Strips) -> Future[Any]:
        """The detector's map of an image, or the recogniser's steps for a page's strips.

        Safe from any thread. The future fails with DeviceFailed.
        """
        future: Future[Any] = Future()
        with self._lock:
            self._waiting.append((work, future))
            was_busy, self._busy = self._busy, True
        if not was_busy:
            self._feed()
        return future

    def _feed(self) -> None:
        """Whatever arrives while the device works on one batch makes up the next."""
        batch: list[_Item] = []
        with self._lock:
            while self._waiting and len(batch) < MAX_BATCH:
                work, future = self._waiting.popleft()
                if future.set_running_or_notify_cancel():
                    batch.append((work, future))
            self._busy = bool(batch)
        if batch:
            batch.sort(key=lambda item: isinstance(item[0], Strips))
            images = [work for work, _ in batch if not isinstance(work, Strips)]
            pages = [work for work, _ in batch[len(images) :]]
            call = self._call(device_process.run, images, pages)
            call.add_done_callback(partial(self._deliver, [future for _, future in batch]))

    def _deliver(self, futures: list[Future[Any]], call: Future[Any]) -> None:
        if error := call.exception():
            reason = "its process crashed or hung"
            if isinstance(error, PageError) and error.code == device_process.FAILED:
                reason = error.message
            for future in futures:
                future.set_exception(DeviceFailed(reason))
        else:
            maps, steps = call.result()
            for future, result in zip(futures, maps + steps, strict=True):
                future.set_result(result)
        self._feed()

    def _call(self, function: Any, *arguments: Any, timeout: float = BATCH_SECONDS) -> Future[Any]:
        return self._pool.submit(function, self._device, *arguments, owner=None, timeout=timeout)
