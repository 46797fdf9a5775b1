"""Reads through a running service, waiting out its refusals."""

import asyncio
import json
import random
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx
from pydantic import TypeAdapter

from ocrserve.api.replies import STATUS_HEADER
from ocrserve.api.stream import PAGES_HEADER
from ocrserve.api.upload import clean_filename
from ocrserve.cli.batch.reader import FileFailed, Progress, Result, RunFailed
from ocrserve.document import Document, DocumentStatus, Page
from ocrserve.errors import NotReady, StartupError
from ocrserve.options import Format, Options

CONNECT_SECONDS = 15
SILENCE_SECONDS = 300
"""A stream sends keep-alives, so a longer silence is a dead connection."""
PAUSES = (1, 5, 15, 30, 60)
"""Seconds before each further try after a fault; a restart of the service fits in them."""
JITTER = 0.25
USUAL_PAGE_WINDOW = 64
_PASSING = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.INSUFFICIENT_STORAGE)
_FLAGGED_PDF = "Some pages failed or may be incomplete; --format markdown tells which, and why."
_PAGE = TypeAdapter(Page)


class _Busy(Exception):
    """The service asks for patience, which is not a fault."""

    def __init__(self, reason: str, seconds: int) -> None:
        super().__init__(reason)
        self.seconds = seconds


class _Fault(Exception):
    """Another try may succeed."""


def _refusal(status: int, problem: Mapping[str, Any], retry_after: str = "") -> Exception:
    detail = str(problem.get("detail") or f"The service answered with status {status}.")
    seconds = int(retry_after) if retry_after.isdecimal() else PAUSES[1]
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return _Busy("the service is busy", seconds)
    if problem.get("code") == NotReady.code:
        return _Busy("the service is not ready", seconds)
    if status == HTTPStatus.UNAUTHORIZED:
        return RunFailed("The service needs a valid key: pass --api-key or set OCRSERVE_API_KEY.")
    return _Fault(detail) if status in _PASSING else FileFailed(detail)


async def _require_success(response: httpx.Response) -> None:
    if response.is_success:
        return
    is_ours = "problem+json" in response.headers.get("content-type", "")
    problem = json.loads(await response.aread()) if is_ours else {}
    raise _refusal(response.status_code, problem, response.headers.get("retry-after", ""))


async def _lines(response: httpx.Response) -> AsyncIterator[dict[str, Any]]:
    """httpx's own lines would also end at U+2028, which a page's text may hold."""
    pending = bytearray()
    async for chunk in response.aiter_bytes():
        first, *others = chunk.split(b"\n")
        pending += first
        for piece in others:
            yield json.loads(pending)
            pending = bytearray(piece)


async def _streamed_document(response: httpx.Response, progress: Progress) -> Document:
    total = response.headers.get(PAGES_HEADER, "")
    progress.opened(int(total) if total.isdecimal() else None)
    pages: list[Page] = []
    summary = None
    async for line in _lines(response):
        if line["type"] == "page":
            pages.append(_PAGE.validate_python(line))
            progress.page_read()
        elif line["type"] == "error":
            raise _refusal(line["error"]["status"], line["error"])
        elif line["type"] == "summary":
            summary = line
    if summary is None:
        raise _Fault("The reply ended before the document did.")
    usage = summary["usage"]
    # The wire has only the totals, and a document's are the sum of its pages'.
    pages[0] = replace(
        pages[0], **{name: usage[name] for name in ("prompt_tokens", "output_tokens")}
    )
    facts = {name: summary[name] for name in ("id", "model", "filename", "page_count")}
    return Document(**facts, pages=tuple(pages), seconds=usage["seconds"])


async def _saved_pdf(response: httpx.Response, path: Path) -> Result:
    with path.open("wb") as file:
        async for chunk in response.aiter_bytes():
            file.write(chunk)
    is_whole = response.headers.get(STATUS_HEADER) == DocumentStatus.OK
    return Result(path, () if is_whole else (_FLAGGED_PDF,))


class RemoteReader:
    def __init__(self, url: str, key: str | None, options: Options) -> None:
        self._url = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/ocr")
        self._headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
        self._streams = options.format is not Format.PDF
        if self._streams:
            options = options.model_copy(update={"format": Format.JSON, "stream": True})
        self._fields = options.model_dump(mode="json", exclude_defaults=True)
        self._client: httpx.AsyncClient

    @asynccontextmanager
    async def running(self) -> AsyncIterator[int]:
        timeout = httpx.Timeout(
            SILENCE_SECONDS,
            connect=CONNECT_SECONDS,
            read=SILENCE_SECONDS if self._streams else None,
        )
        limits = httpx.Limits(max_connections=None)
        async with httpx.AsyncClient(timeout=timeout, limits=limits) as self._client:
            yield await self._page_window()

    async def _page_window(self) -> int:
        remedy = "check --url, and that `ocrserve serve` is running"
        try:
            response = await self._client.get(f"{self._url}/info", timeout=CONNECT_SECONDS)
            if response.status_code in _PASSING:  # A proxy whose replicas are still starting.
                return USUAL_PAGE_WINDOW
            return response.json()["limits"]["page_window"] or USUAL_PAGE_WINDOW
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise StartupError(f"Cannot reach {self._url} ({error}): {remedy}.") from None
        except (ValueError, LookupError, TypeError):
            raise StartupError(f"{self._url} does not answer as ocrserve does: {remedy}.") from None

    @asynccontextmanager
    async def read(self, path: Path, progress: Progress) -> AsyncIterator[Result]:
        with tempfile.TemporaryDirectory() as folder:
            yield await self._persist(path, Path(folder, "result.pdf"), progress)

    async def _persist(self, path: Path, pdf: Path, progress: Progress) -> Result:
        pauses = iter(PAUSES)
        while True:
            try:
                return await self._send(path, pdf, progress)
            except _Busy as busy:
                reason, pause = str(busy), busy.seconds
            except (_Fault, httpx.RequestError) as fault:
                reason, pause = "trying again after a fault", next(pauses, -1)
                if pause < 0:
                    if isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout):
                        raise RunFailed(f"{self._url} can no longer be reached.") from fault
                    raise FileFailed(str(fault) or "The connection was lost.") from fault
            except (ValueError, LookupError) as error:
                raise FileFailed("The reply was not the service's: check the proxy.") from error
            progress.waiting(reason)
            await asyncio.sleep(pause * random.uniform(1, 1 + JITTER))

    async def _send(self, path: Path, pdf: Path, progress: Progress) -> Result:
        with path.open("rb") as file:
            async with self._client.stream(
                "POST",
                f"{self._url}/ocr",
                headers=self._headers,
                data=self._fields,
                files={"file": (clean_filename(path.name) or "document", file)},
            ) as response:
                await _require_success(response)
                if self._streams:
                    return Result.of(await _streamed_document(response, progress))
                return await _saved_pdf(response, pdf)
