"""A reading as NDJSON: a line for each page, keep-alives, and then a summary or an error."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from ocrserve.api.disconnect import while_connected
from ocrserve.api.problems import problem_of
from ocrserve.api.schemas import ErrorLine, KeepAliveLine, PageLine, SummaryLine
from ocrserve.document import Page
from ocrserve.errors import OcrError
from ocrserve.options import Options
from ocrserve.pipeline import Reading
from ocrserve.render import MarginFilter

MEDIA_TYPE = "application/x-ndjson"
PAGES_HEADER = "X-OCR-Pages"
"""How many page lines will follow, for progress bars."""
KEEP_ALIVE_SECONDS = 10
"""Well under the 60 s after which proxies commonly drop a silent connection."""

Lines = AsyncGenerator[BaseModel, None]


def page_lines(options: Options) -> Callable[[Page], PageLine]:
    """For one document's pages in order, since a margin's text depends on earlier pages."""
    margins = MarginFilter(options.margins)
    return lambda page: PageLine.of(page, margins, words=options.words)


async def reading_lines(
    reading: Reading,
    id: str,
    filename: str | None,
    line_of: Callable[[Page], BaseModel] = PageLine.of,
) -> Lines:
    sent: list[Page] = []
    try:
        async with aclosing(reading.pages()) as pages:
            async for page in pages:
                yield await run_in_threadpool(line_of, page)
                sent.append(replace(page, blocks=()))
        summary = await reading.document_of(sent, id, filename)
    except OcrError as error:
        yield ErrorLine(error=problem_of(error))
    else:
        yield SummaryLine.of(summary)


async def _encoded(lines: Lines) -> AsyncGenerator[str, None]:
    async with aclosing(lines):
        upcoming = asyncio.ensure_future(anext(lines, None))
        try:
            while True:
                await asyncio.wait([upcoming], timeout=KEEP_ALIVE_SECONDS)
                if not upcoming.done():
                    yield KeepAliveLine().model_dump_json() + "\n"
                    continue
                if (line := upcoming.result()) is None:
                    return
                yield line.model_dump_json() + "\n"
                upcoming = asyncio.ensure_future(anext(lines, None))
        finally:
            upcoming.cancel()
            await asyncio.gather(upcoming, return_exceptions=True)


class NdjsonResponse(StreamingResponse):
    def __init__(self, lines: Lines, pages: int | None = None) -> None:
        self._body = _encoded(lines)
        # nginx would otherwise hold the lines back.
        headers = {"X-Accel-Buffering": "no"} | ({PAGES_HEADER: str(pages)} if pages else {})
        super().__init__(self._body, headers=headers, media_type=MEDIA_TYPE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._body):
            with suppress(ClientDisconnect):
                await while_connected(receive, self.stream_response(send))
