"""The service's door to the rasteriser processes."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ocrserve.document import Box
from ocrserve.errors import PageError, UnreadableDocument
from ocrserve.host import available_cpus
from ocrserve.ingest import files, line_models, pages
from ocrserve.ingest.pool import Pool
from ocrserve.ingest.raster import Raster, Source, SourceInfo, Target
from ocrserve.settings import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")

MIN_WORKERS, MAX_WORKERS = 2, 16
CPU_SHARE = 0.75
"""The rest is for the event loop and the engine's own processes."""


class Ingestor:
    """Every method may be cancelled. Documents take turns, however many pages each has queued."""

    def __init__(self, settings: Settings) -> None:
        by_cpus = min(max(int(available_cpus() * CPU_SHARE), MIN_WORKERS), MAX_WORKERS)
        self.workers: int = settings.ingest_workers or by_cpus
        self._timeout = settings.raster_timeout
        self._pool = Pool(self.workers, settings.max_megapixels * 1_000_000)

    async def start(self) -> None:
        if not line_models.installed():
            logger.warning(
                "Scans will not be turned upright: rapidocr 3.10 or onnxruntime is not installed."
            )
        await self._pool.start()

    async def close(self) -> None:
        await self._pool.close()

    async def inspect(self, source: Source) -> SourceInfo:
        """Raises the OcrError that says why the file as a whole cannot be read."""
        try:
            return await self._pool.call(
                pages.inspect, source, owner=source.path, timeout=self._timeout, urgent=True
            )
        except PageError as error:
            raise UnreadableDocument(f"The file could not be opened. {error.message}") from None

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

    async def run(self, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        """Calls an importable function in a worker; any failure but an OcrError is a PageError."""
        owner = next((arg.path for arg in args if isinstance(arg, Source)), function)
        return await self._pool.call(function, *args, owner=owner, timeout=timeout or self._timeout)

    async def release(self, source: Source) -> None:
        """Has the workers close the file, without waiting for them."""
        self._pool.tell_all(files.forget, source.path)
