"""POST /ui/read: the stream of POST /ocr, with each page's picture and HTML."""

import base64
import math
from contextlib import aclosing
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, InstanceOf
from starlette.concurrency import run_in_threadpool

from ocrserve import logs
from ocrserve.api import stream
from ocrserve.api.access import READS, ThePipeline
from ocrserve.api.ocr import READING_ERRORS, UntilReplied
from ocrserve.api.problems import documented
from ocrserve.api.schemas import PageLine
from ocrserve.api.upload import TheUpload, options_of, upload_openapi
from ocrserve.document import Page
from ocrserve.errors import OcrError, PageError
from ocrserve.ingest import Source
from ocrserve.pipeline import Pipeline, Reading
from ocrserve.render import page_html

PREVIEW_PIXELS = 2_000_000
"""A budget, not a side, so that a long receipt stays legible."""
MAX_PREVIEW_SIDE = 16_000
WHOLE_PAGE = (0.0, 0.0, 1.0, 1.0)

router = APIRouter()


class StartLine(BaseModel):
    type: Literal["start"] = "start"
    id: str
    model: str
    page_count: int
    numbers: list[int]


class ShownPage(PageLine):
    html: str
    preview: str | None
    """A JPEG in base64."""
    prompt_tokens: int
    output_tokens: int


class _Finished(BaseModel):
    page: InstanceOf[Page]


async def _preview(pipeline: Pipeline, source: Source, page: Page) -> bytes | None:
    if not (page.width and page.height):
        return None
    aspect = max(page.width, page.height) / min(page.width, page.height)
    side = min(round(math.sqrt(PREVIEW_PIXELS * aspect)), MAX_PREVIEW_SIDE)
    try:
        (jpeg,) = await pipeline.ingestor.crop(
            source, page.number, pipeline.target, page.rotation, [WHOLE_PAGE], side
        )
    except (PageError, OcrError):
        return None  # The text is still worth showing.
    return jpeg


def _shown(page: Page, preview: bytes | None) -> ShownPage:
    return ShownPage(
        **dict(PageLine.of(page)),
        html=page_html(page),
        preview=base64.b64encode(preview).decode() if preview else None,
        prompt_tokens=page.prompt_tokens,
        output_tokens=page.output_tokens,
    )


async def _lines(
    pipeline: Pipeline, source: Source, reading: Reading, id: str, filename: str | None
) -> stream.Lines:
    yield StartLine(
        id=id, model=reading.model, page_count=reading.page_count, numbers=reading.numbers
    )
    lines = stream.reading_lines(reading, id, filename, lambda page: _Finished(page=page))
    async with aclosing(lines):
        async for line in lines:
            if isinstance(line, _Finished):
                preview = await _preview(pipeline, source, line.page)
                line = await run_in_threadpool(_shown, line.page, preview)
            yield line


@router.post(
    "/ui/read",
    summary="Read a document for the web page",
    dependencies=READS,
    openapi_extra=upload_openapi(),
    response_class=Response,
    responses={
        200: {"description": "NDJSON.", "content": {stream.MEDIA_TYPE: {"schema": {}}}},
        **documented(*READING_ERRORS),
    },
)
async def web_read(
    pipeline: ThePipeline, upload: TheUpload, until_replied: UntilReplied
) -> Response:
    """Always a stream: a `start` line, and then those of `/ocr`, with `html` and `preview`."""
    options = options_of(upload)
    source, request_id = Source(upload.path, options.password), logs.request_id.get() or ""
    reading = await until_replied.enter_async_context(pipeline.open(source, options))
    return stream.NdjsonResponse(_lines(pipeline, source, reading, request_id, upload.filename))
