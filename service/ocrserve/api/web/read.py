"""POST /ui/read: the stream of POST /ocr, with each page's picture and HTML."""

import base64
import math
from contextlib import aclosing
from dataclasses import replace
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, InstanceOf
from starlette.concurrency import run_in_threadpool

from ocrserve import logs
from ocrserve.api import stream
from ocrserve.api.access import READS, Owner, ThePipeline
from ocrserve.api.ocr import READING_ERRORS, UntilReplied
from ocrserve.api.problems import documented
from ocrserve.api.schemas import PageLine
from ocrserve.api.upload import TheUpload, options_of, upload_openapi
from ocrserve.document import Page
from ocrserve.errors import OcrError, PageError
from ocrserve.ingest import Source
from ocrserve.options import Options
from ocrserve.pipeline import Pipeline, Reading
from ocrserve.render import MarginFilter, page_html
from ocrserve.render.markdown import figure_labels, markdown_by_block

PREVIEW_PIXELS = 2_000_000
"""A budget, not a side, so that a long receipt stays legible."""
CLOSE_UP_PIXELS = 4_000_000
"""For a page with doubts, whose print is shown enlarged."""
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
    pieces: dict[int, str]
    """The Markdown by block index, with a label in place of each figure's data."""
    labels: dict[int, str]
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
    pixels = CLOSE_UP_PIXELS if any(block.doubts for block in page.blocks) else PREVIEW_PIXELS
    side = min(round(math.sqrt(pixels * aspect)), MAX_PREVIEW_SIDE)
    try:
        (jpeg,) = await pipeline.ingestor.crop(
            source, page.number, pipeline.target, page.rotation, [WHOLE_PAGE], side
        )
    except (PageError, OcrError):
        return None  # The text is still worth showing.
    return jpeg


def _shown(page: Page, preview: bytes | None, margins: MarginFilter, words: bool) -> ShownPage:
    labels = figure_labels(page)
    labelled = (replace(block, image=labels.get(index)) for index, block in enumerate(page.blocks))
    return ShownPage(
        **dict(PageLine.of(page, margins, words)),
        html=page_html(page, margins),
        pieces=markdown_by_block(replace(page, blocks=tuple(labelled)), margins),
        labels=labels,
        preview=base64.b64encode(preview).decode() if preview else None,
        prompt_tokens=page.prompt_tokens,
        output_tokens=page.output_tokens,
    )


async def _lines(
    pipeline: Pipeline, source: Source, options: Options, reading: Reading, filename: str | None
) -> stream.Lines:
    id, margins = logs.request_id.get() or "", MarginFilter(options.margins)
    yield StartLine(
        id=id, model=reading.model, page_count=reading.page_count, numbers=reading.numbers
    )
    lines = stream.reading_lines(reading, id, filename, lambda page: _Finished(page=page))
    async with aclosing(lines):
        async for line in lines:
            if isinstance(line, _Finished):
                preview = await _preview(pipeline, source, line.page)
                line = await run_in_threadpool(_shown, line.page, preview, margins, options.words)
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
    pipeline: ThePipeline, owner: Owner, upload: TheUpload, until_replied: UntilReplied
) -> Response:
    """Always a stream: a `start` line, and then those of `/ocr`, with `html` and `preview`."""
    options = options_of(upload)
    source = Source(upload.path, options.password)
    reading = await until_replied.enter_async_context(pipeline.open(source, options, owner))
    return stream.NdjsonResponse(_lines(pipeline, source, options, reading, upload.filename))
