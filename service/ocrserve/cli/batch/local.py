"""Reads with the model in this process."""

import math
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from ocrserve.api.upload import clean_filename
from ocrserve.cli.batch.reader import FileFailed, Progress, Result, RunFailed
from ocrserve.dialects import DIALECTS
from ocrserve.document import Document, Page
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.errors import EngineFailed, OcrError, PageError
from ocrserve.ingest import Source
from ocrserve.options import Format, Options
from ocrserve.pipeline import Pipeline, require_readable
from ocrserve.settings import Settings

# These protect a service from its clients. Here they apply only if they are set.
_UNLIMITED = {"request_timeout": math.inf, "max_pages": sys.maxsize}


class LocalReader:
    def __init__(self, settings: Settings, options: Options) -> None:
        lifted = {k: v for k, v in _UNLIMITED.items() if k not in settings.model_fields_set}
        self._settings = settings.model_copy(update=lifted | {"max_requests": sys.maxsize})
        self._options = options
        self._pipeline: Pipeline

    @asynccontextmanager
    async def running(self) -> AsyncIterator[int]:
        print("Loading the model...", file=sys.stderr)
        self._pipeline = Pipeline(self._settings, VllmEngine(self._settings, tuple(DIALECTS)))
        async with self._pipeline.running():
            await self._pipeline.wait_until_started()
            yield self._pipeline.page_window

    @asynccontextmanager
    async def read(self, path: Path, progress: Progress) -> AsyncIterator[Result]:
        with self._pipeline.spool.file() as pdf:
            try:
                result = await self._read(Source(path, self._options.password), pdf, progress)
            except EngineFailed as error:
                raise RunFailed(self._pipeline.failure or error.detail) from error
            except OcrError as error:
                raise FileFailed(error.detail) from error
            except PageError as error:
                raise FileFailed(error.message) from error
            yield result

    async def _read(self, source: Source, pdf: Path, progress: Progress) -> Result:
        pipeline = self._pipeline
        async with pipeline.open(source, self._options) as reading:
            progress.opened(len(reading.numbers))
            pages: list[Page] = []
            async with aclosing(reading.pages()) as stream:
                async for page in stream:
                    pages.append(page)
                    progress.page_read()
            require_readable(pages)
            document = Document(
                id=uuid.uuid4().hex,
                model=reading.model,
                filename=clean_filename(source.path.name),
                page_count=reading.page_count,
                pages=tuple(pages),
                seconds=reading.seconds,
            )
            if self._options.format is not Format.PDF:
                return Result.of(document)
            from ocrserve.pipeline.searchable import searchable_pdf

            await searchable_pdf(pipeline.ingestor, source, pipeline.target, document.pages, pdf)
            return Result.of(document, pdf)
