"""The service's door to the rasteriser processes."""

import asyncio
import queue
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ocrserve.document import Box
from ocrserve.errors import OcrError, PageError, UnreadableDocument
from ocrserve.host import available_cpus
from ocrserve.ingest import files, pages, surveying, views
from ocrserve.ingest.raster import Raster, Source, SourceInfo, Target
from ocrserve.ingest.survey import Survey, View
from ocrserve.settings import Settings
from ocrserve.workers.pool import Pool

T = TypeVar("T")

MIN_WORKERS, MAX_WORKERS = 2, 16
CPU_SHARE = 0.75
"""The rest is for the event loop and the engine's own processes."""
BASE_MEMORY_BYTES = 3 << 30
MEMORY_BYTES_PER_PIXEL = 20


def _keep_until_now(*parts: object) -> None:
    """As a callback, it has their memory freed where the page's file is."""


class Ingestor:
    """Every method may be cancelled. Documents take turns, however many pages each has queued."""

    def __init__(
        self,
        settings: Settings,
        temporary_file: Callable[[], AbstractContextManager[Path]] | None = None,
    ) -> None:
        """A survey keeps its pixels in a `temporary_file`; without one, views are drawn again."""
        by_cpus = min(max(int(available_cpus() * CPU_SHARE), MIN_WORKERS), MAX_WORKERS)
        self.workers: int = settings.ingest_workers or by_cpus
        self._timeout = settings.raster_timeout
        self._temporary_file = temporary_file
        max_pixels = settings.max_megapixels * 1_000_000
        memory = BASE_MEMORY_BYTES + MEMORY_BYTES_PER_PIXEL * max_pixels
        self._drawn: weakref.WeakKeyDictionary[ExitStack, Source] = weakref.WeakKeyDictionary()
        # Only this kind of queue may be fed by a finalizer, which can interrupt anything.
        self._finished: queue.SimpleQueue[ExitStack | None] = queue.SimpleQueue()
        self._removing = threading.Lock()
        self._pool = Pool(self.workers, memory, partial(pages.prepare_worker, max_pixels))

    async def start(self) -> None:
        await self._pool.start()
        threading.Thread(target=self._remove_files, name="remover", daemon=True).start()

    async def close(self) -> None:
        self._finished.put(None)
        await self._pool.close()

    async def inspect(self, source: Source) -> SourceInfo:
        """Raises the OcrError that says why the file as a whole cannot be read."""
        try:
            return await self._pool.call(
                pages.inspect, source, owner=source.path, timeout=self._timeout, urgent=True
            )
        except PageError as error:
            raise UnreadableDocument(f"The file could not be opened. {error.message}") from None

    async def survey(
        self,
        source: Source,
        number: int,
        target: Target,
        rotation: int | None = None,
        *,
        model_input: bool = True,
        witness: bool = True,
    ) -> Survey:
        """Draws page `number`, from 1, turned clockwise by `rotation`, or upright if that is None.

        Without `model_input`, its views' slices have no image. Without `witness`, it has no lines
        and its views have nothing unread. Raises PageError, which concerns this page alone.
        """
        cleanup = ExitStack()
        try:
            path = self._file_for_pixels(cleanup)
            arguments = (source, number, target, rotation, path, model_input, witness)
            survey = await self.run(surveying.survey, *arguments)
        except BaseException:
            cleanup.close()
            raise
        cleanup.callback(_keep_until_now, survey.only_view, survey.lines)
        weakref.finalize(survey, self._finished.put, cleanup)
        self._drawn[cleanup] = source
        return survey

    async def view(self, survey: Survey, box: Box) -> View:
        """Any box of the straightened page, such as one of `survey.parts`."""
        if survey.only_view and survey.parts == (box,):
            return survey.only_view
        return await self.run(views.view, survey.drawing, box, owner=survey.drawing.source.path)

    async def split(self, survey: Survey, box: Box) -> tuple[Box, ...]:
        """The box as columns, halves or close-ups in reading order; itself if it cannot be cut."""
        return await self.run(views.split, survey.drawing, box, owner=survey.drawing.source.path)

    async def figures(
        self, survey: Survey, boxes: Sequence[Box], max_side: int | None = None
    ) -> list[bytes]:
        """A JPEG of each box on the straightened page."""
        drawing = survey.drawing
        return await self.run(
            views.figures, drawing, list(boxes), max_side, owner=drawing.source.path
        )

    async def rasterise(
        self,
        source: Source,
        number: int,
        target: Target,
        rotation: int | None = None,
        split: bool = False,
    ) -> Raster:
        """Page `number`, from 1, turned clockwise by `rotation`, or upright if that is None.

        `split` cuts every slice further, for another try after the model failed on it.
        Raises PageError, which concerns this page alone.
        """
        return await self.run(pages.rasterise, source, number, target, rotation, split)

    async def crop(
        self,
        source: Source,
        number: int,
        target: Target,
        rotation: int,
        boxes: Sequence[Box],
        max_side: int | None = None,
    ) -> list[bytes]:
        """A JPEG of each box on the upright page."""
        return await self.run(pages.crop, source, number, target, rotation, list(boxes), max_side)

    async def most_letters(
        self, source: Source, number: int, target: Target, rotation: int, box: Box
    ) -> int:
        """A generous bound on the letters that the ink in this box could make."""
        return await self.run(pages.most_letters, source, number, target, rotation, box)

    async def run(
        self,
        function: Callable[..., T],
        *args: Any,
        timeout: float | None = None,
        owner: Hashable = None,
    ) -> T:
        """Calls an importable function in a worker; any failure but an OcrError is a PageError.

        Owners take turns. By default the owner is the Source among the arguments.
        """
        return await asyncio.wrap_future(self.submit(function, *args, timeout=timeout, owner=owner))

    def submit(
        self,
        function: Callable[..., T],
        *args: Any,
        timeout: float | None = None,
        owner: Hashable = None,
    ) -> Future[T]:
        """As `run`, from any thread."""
        if owner is None:
            owner = next((arg.path for arg in args if isinstance(arg, Source)), function)
        return self._pool.submit(function, *args, owner=owner, timeout=timeout or self._timeout)

    async def release(self, source: Source) -> None:
        """Has the workers close the file, without waiting for them, and ends its surveys."""
        self._pool.tell_all(files.forget, source.path)
        # A cancelled page's survey lives on in a traceback until a garbage collection.
        if cleanups := [cleanup for cleanup, drawn in self._drawn.items() if drawn is source]:
            await asyncio.shield(
                asyncio.get_running_loop().run_in_executor(None, self._remove, cleanups)
            )

    def _remove_files(self) -> None:
        self._remove(iter(self._finished.get, None))

    def _remove(self, cleanups: Iterable[ExitStack]) -> None:
        """Freeing a page's pixels takes the kernel milliseconds, so not on the event loop."""
        for cleanup in cleanups:
            with self._removing:
                cleanup.close()

    def _file_for_pixels(self, cleanup: ExitStack) -> Path | None:
        """Made here, so that the worker of a cancelled call cannot leave one behind."""
        if self._temporary_file:
            with suppress(OSError, OcrError):
                path = cleanup.enter_context(self._temporary_file())
                path.touch(exist_ok=False)
                return path
        return None
