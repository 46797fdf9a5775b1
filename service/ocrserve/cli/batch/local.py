"""Reads with the model in this process."""

import asyncio
import math
import shutil
import sys
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from ocrserve.api.upload import clean_filename
from ocrserve.cli.batch.reader import FileFailed, FileResult, Progress, RunFailed, file_failure
from ocrserve.dialects import DIALECTS
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.errors import EngineFailed, OcrError, PageError
from ocrserve.ingest import Source
from ocrserve.office import may_be_office
from ocrserve.options import Format, Mode, Options
from ocrserve.pipeline import Pipeline
from ocrserve.pipeline.searchable import searchable_pdf
from ocrserve.settings import Settings

# These protect a service from its clients. Here they apply only if they are set.
_UNLIMITED = {"request_timeout": math.inf, "max_pages": sys.maxsize}


class LocalReader:
    def __init__(
        self, settings: Settings, options: Options, formats: Sequence[Format] = ()
    ) -> None:
        lifted = {k: v for k, v in _UNLIMITED.items() if k not in settings.model_fields_set}
        self._settings = settings.model_copy(update=lifted | {"max_requests": sys.maxsize})
        self._options = options
        self._wants_pdf = Format.PDF in (formats or [options.format])
        self._pipeline: Pipeline

    @asynccontextmanager
    async def running(self) -> AsyncIterator[int]:
        engine = None
        if self._options.mode is not Mode.FAST:
            print("Loading the model...", file=sys.stderr)
            engine = VllmEngine(self._settings, tuple(DIALECTS))
        self._pipeline = Pipeline(self._settings, engine)
        async with self._pipeline.running():
            await self._pipeline.wait_until_started()
            yield self._pipeline.page_window

    @asynccontextmanager
    async def read(self, path: Path, progress: Progress) -> AsyncIterator[FileResult]:
        with self._pipeline.spool.file() as pdf, self._pipeline.spool.file() as copy:
            name = clean_filename(path.name)
            if may_be_office(path):  # The pipeline replaces it by its PDF.
                path = await asyncio.to_thread(shutil.copyfile, path, copy)
            try:
                result = await self._read(Source(path, self._options.password), name, pdf, progress)
            except EngineFailed as error:
                raise RunFailed(self._pipeline.failure or error.detail) from error
            except OcrError as error:
                raise file_failure(error.code, error.detail) from error
            except PageError as error:
                raise FileFailed(error.message) from error
            yield result

    async def _read(
        self, source: Source, name: str | None, pdf: Path, progress: Progress
    ) -> FileResult:
        pipeline = self._pipeline
        async with pipeline.open(source, self._options) as reading:
            progress.opened(len(reading.numbers))
            document = await reading.document(
                uuid.uuid4().hex, name, on_page=lambda _: progress.page_read()
            )
            if not self._wants_pdf:
                return FileResult.of(document)
            pages = document.pages
            warnings = await searchable_pdf(pipeline.ingestor, source, pipeline.target, pages, pdf)
            return FileResult.of(document, pdf, [warning.code for warning in warnings])
