"""POST /ui/export: pages that the browser already has, in another format.

The browser sends them back, so the model does not read again and any replica can answer.
"""

from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import pairwise
from typing import Self

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from starlette.concurrency import run_in_threadpool

from ocrserve.api.access import STORES, Owner, ThePipeline
from ocrserve.api.disconnect import while_connected
from ocrserve.api.ocr import READING_ERRORS
from ocrserve.api.problems import documented
from ocrserve.api.replies import document_openapi, document_response
from ocrserve.api.upload import body_chunks, write_chunks
from ocrserve.document import Block, Box, Document, Page
from ocrserve.errors import BadRequest, FileTooLarge
from ocrserve.ingest import Source
from ocrserve.options import Format, Options
from ocrserve.settings import MEGABYTE
from ocrserve.table import cells_of

MAX_PAGES_BYTES = 64 * MEGABYTE
ROTATIONS = (0, 90, 180, 270)
_MALFORMED = "The body is not what the web page sends. Reload the page, or use POST /ocr."
_BODY = {
    "type": "string",
    "format": "binary",
    "description": "A line of JSON with the document as it was read; for a PDF, then the file.",
}

router = APIRouter()


def _boxes(block: Block) -> list[Box]:
    placed = (block.words, block.cells, block.links, block.doubts)
    return [*block.boxes, *(each.box for group in placed for each in group if each.box)]


def _with_own_grid(block: Block) -> Block:
    """The writers trust a cell's row and spans, so only its box is taken from the browser."""
    boxes = {(cell.row, cell.column): cell.box for cell in block.cells}
    cells = cells_of(replace(block, cells=()))
    return replace(block, cells=tuple(replace(c, box=boxes.get((c.row, c.column))) for c in cells))


def _is_possible(page: Page) -> bool:
    boxes = [box for block in page.blocks for box in _boxes(block)]
    inside = all(0 <= edge <= 1 for box in boxes for edge in box)
    return inside and page.rotation in ROTATIONS and min(page.width, page.height) >= 0


class _Export(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    document: Document
    password: str | None = None

    @model_validator(mode="after")
    def _check_pages(self) -> Self:
        pages = self.document.pages
        numbers = [0, *(page.number for page in pages)]
        in_order = all(before < after for before, after in pairwise(numbers))
        if not (pages and in_order and all(map(_is_possible, pages))):
            raise ValueError(_MALFORMED)
        pages = [replace(page, blocks=tuple(map(_with_own_grid, page.blocks))) for page in pages]
        self.document = replace(self.document, pages=pages)
        return self


async def _after_first_line(chunks: AsyncIterator[bytes], line: bytearray) -> AsyncIterator[bytes]:
    """Fills `line`, and yields what follows it."""
    async for chunk in chunks:
        head, newline, tail = chunk.partition(b"\n")
        line += head
        if len(line) > MAX_PAGES_BYTES:
            raise FileTooLarge("That is too much to convert here: use `ocrserve read` or /jobs.")
        if newline:
            yield tail
            break
    async for chunk in chunks:
        yield chunk


@router.post(
    "/ui/export",
    summary="Convert what the web page has read",
    dependencies=STORES,
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/octet-stream": {"schema": _BODY}},
        }
    },
    responses={200: document_openapi(), **documented(*READING_ERRORS)},
)
async def web_export(
    request: Request, pipeline: ThePipeline, owner: Owner, format: Format
) -> Response:
    settings, line = pipeline.settings, bytearray()
    chunks = body_chunks(request, settings, settings.max_upload_bytes + MAX_PAGES_BYTES)
    with pipeline.spool.file() as path:
        await write_chunks(_after_first_line(chunks, line), path, settings)
        try:
            export = await run_in_threadpool(_Export.model_validate_json, line)
        except ValidationError:
            raise BadRequest(_MALFORMED) from None
        document = export.document
        if format is not Format.PDF:
            return await document_response(pipeline, None, document, format)
        source = Source(path, export.password)

        async def searchable() -> Response:
            # Opening checks the file, the pages and the limits; the model is not asked.
            pages = ",".join(str(page.number) for page in document.pages)
            async with pipeline.open(source, Options.parse({"pages": pages}), owner):
                return await document_response(pipeline, source, document, format)

        return await while_connected(request.receive, searchable())
