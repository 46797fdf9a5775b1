"""Reads through a running service, waiting out its refusals."""

import asyncio
import math
import random
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import httpx

from ocrserve import client
from ocrserve.cli.batch.reader import FileResult, Progress, RunFailed, file_failure
from ocrserve.client import AsyncClient, ServiceError
from ocrserve.client.errors import JITTER
from ocrserve.document import Document, DocumentStatus, Page
from ocrserve.errors import StartupError, Unauthorized
from ocrserve.options import Format, Options

PAUSES = (1, 5, 15, 30, 60)
"""Seconds before each further try after a fault; a restart of the service fits in them."""
USUAL_PAGE_WINDOW = 64
_FLAGGED_PDF = "Some pages failed or may be incomplete; --format markdown tells which, and why."


def _plain(page: Page) -> Page:
    """As a reading in this process gives it, without what the client's subclass adds."""
    return Page(**{field.name: getattr(page, field.name) for field in fields(Page)})


def _document(summary: client.Summary, pages: Sequence[Page]) -> Document:
    # The wire has only the totals, and a document's are the sum of its pages'.
    usage, (first, *others) = summary.usage, map(_plain, pages)
    first = replace(first, prompt_tokens=usage.prompt_tokens, output_tokens=usage.output_tokens)
    facts = (summary.id, summary.model, summary.filename, summary.page_count)
    return Document(*facts, (first, *others), usage.seconds)


class RemoteReader:
    def __init__(
        self, url: str, key: str | None, options: Options, formats: Sequence[Format] = ()
    ) -> None:
        self._client = AsyncClient(url, key, patience=math.inf, retries=0, on_wait=self._waiting)
        self._formats = set(formats or [options.format])
        self._options: Any = options.model_dump(
            mode="json", exclude={"format"}, exclude_defaults=True
        )
        if self._formats != {Format.PDF}:
            self._options["words"] = True  # The formats are written here, and some need them.
        self._say: Callable[[str], None] = lambda _: None

    def _waiting(self, error: ServiceError) -> None:
        self._say(f"the service is {'not ready' if error.code == 'not_ready' else 'busy'}")

    @asynccontextmanager
    async def running(self) -> AsyncIterator[int]:
        async with self._client:
            yield await self._page_window()

    async def _page_window(self) -> int:
        url, remedy = self._client.url, "check --url, and that `ocrserve serve` is running"
        try:
            return (await self._client.info())["limits"]["page_window"] or USUAL_PAGE_WINDOW
        except (client.ConnectionFailed, httpx.InvalidURL) as error:
            reason = error.__cause__ or error
            raise StartupError(f"Cannot reach {url} ({reason}): {remedy}.") from None
        except (ServiceError, LookupError, TypeError) as error:
            # A proxy whose replicas are still starting; and the first file tells of a wrong key.
            if isinstance(error, ServiceError) and (
                error.transient or error.code == Unauthorized.code
            ):
                return USUAL_PAGE_WINDOW
            raise StartupError(f"{url} does not answer as ocrserve does: {remedy}.") from None

    @asynccontextmanager
    async def read(self, path: Path, progress: Progress) -> AsyncIterator[FileResult]:
        self._say = progress.waiting
        yield await self._persist(path, progress)

    async def _persist(self, path: Path, progress: Progress) -> FileResult:
        """The client cannot send a stream again once it has begun, so faults are handled here."""
        pauses = iter(PAUSES)
        while True:
            try:
                return await self._send(path, progress)
            except ServiceError as error:
                if not error.transient or (pause := next(pauses, None)) is None:
                    raise self._failure(error) from error
            progress.waiting("trying again after a fault")
            await asyncio.sleep(pause * random.uniform(1, 1 + JITTER))

    def _failure(self, error: ServiceError) -> Exception:
        if error.code == Unauthorized.code:
            return RunFailed(
                "The service needs a valid key: pass --api-key or set OCRSERVE_API_KEY."
            )
        if error.code == "unreachable":
            return RunFailed(f"{self._client.url} can no longer be reached.")
        return file_failure(error.code, error.detail)

    async def _send(self, path: Path, progress: Progress) -> FileResult:
        if Format.PDF not in self._formats:
            return await self._streamed(path, progress)
        if len(self._formats) > 1:
            return await self._as_job(path)
        pdf = await self._client.convert(path, Format.PDF, **self._options)
        notices = () if pdf.status is DocumentStatus.OK else (_FLAGGED_PDF,)
        return FileResult(None, notices, pdf.content, pdf.warnings)

    async def _streamed(self, path: Path, progress: Progress) -> FileResult:
        pages: list[Page] = []
        async with self._client.stream(path, **self._options) as stream:
            async for page in stream:
                if not pages:
                    progress.opened(stream.total)
                pages.append(page)
                progress.page_read()
        assert stream.summary
        return FileResult.of(_document(stream.summary, pages))

    async def _as_job(self, path: Path) -> FileResult:
        """Only a job gives both the pages and the searchable PDF from one reading."""
        job = await self._client.submit(path, **self._options)
        try:
            read = await self._client.result(await self._client.wait(job))
            password = self._options.get("password")
            pdf = await self._client.download(job, Format.PDF, password=password)
        finally:
            with suppress(ServiceError):
                await self._client.delete(job)
        return FileResult.of(_document(read, read.pages), pdf.content, pdf.warnings)
