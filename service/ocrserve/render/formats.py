"""Every format but the searchable PDF, behind one function."""

import json
from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from ocrserve.document import Document
from ocrserve.options import Format, Options
from ocrserve.render.chunks import cut_chunks
from ocrserve.render.content import page_notice
from ocrserve.render.hocr import stream_hocr
from ocrserve.render.html import stream_html
from ocrserve.render.margins import MarginFilter
from ocrserve.render.markdown import stream_markdown
from ocrserve.render.outline import Outline, read_outline
from ocrserve.render.schemas import PageReply, Summary, Usage
from ocrserve.render.text import stream_text
from ocrserve.render.workbook import stream_workbook

MEDIA_TYPES = {
    Format.JSON: "application/json",
    Format.MARKDOWN: "text/markdown",
    Format.TEXT: "text/plain",
    Format.HTML: "text/html",
    Format.PDF: "application/pdf",
    Format.CHUNKS: "application/json",
    Format.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    Format.HOCR: "text/vnd.hocr+html",
}
SUFFIXES = {
    Format.JSON: ".json",
    Format.MARKDOWN: ".md",
    Format.TEXT: ".txt",
    Format.HTML: ".html",
    Format.PDF: ".pdf",
    Format.CHUNKS: ".chunks.json",
    Format.XLSX: ".xlsx",
    Format.HOCR: ".hocr",
}
_PIECE_BYTES = 64 * 1024


def write(document: Document, options: Options) -> Iterator[bytes]:
    """The document in `options.format`, piece by piece. It blocks, so iterate in a thread.

    `document.pages` is gone through up to four times, and only a few pages are held at once.
    """
    if options.format is Format.XLSX:
        yield from stream_workbook(document.pages)
        return
    gathered = bytearray()
    for text in _texts(document, options):
        gathered += text.encode()
        if len(gathered) >= _PIECE_BYTES:
            yield bytes(gathered)
            gathered.clear()
    if gathered:
        yield bytes(gathered)


def _texts(document: Document, options: Options) -> Iterator[str]:
    match options.format:
        case Format.JSON:
            return _json(document, options)
        case Format.MARKDOWN:
            return stream_markdown(document.pages, options.margins, read_outline(document.pages))
        case Format.TEXT:
            return stream_text(document.pages, options.margins)
        case Format.HTML:
            return stream_html(document, options.margins)
        case Format.CHUNKS:
            return _chunks(document, options)
        case Format.HOCR:
            return stream_hocr(document)
        case _:
            raise ValueError(f"{options.format} cannot be written from the document alone")


def _json(document: Document, options: Options) -> Iterator[str]:
    """A DocumentReply."""
    outline = read_outline(document.pages)
    yield _opening(document, outline) + ',"markdown":"'
    for text in stream_markdown(document.pages, options.margins, outline):
        yield json.dumps(text, ensure_ascii=False)[1:-1]
    yield '","pages":'
    margins = MarginFilter(options.margins)
    yield from _array(PageReply.of(page, margins, options.words) for page in document.pages)
    yield "}"


def _chunks(document: Document, options: Options) -> Iterator[str]:
    """A ChunksReply."""
    outline = read_outline(document.pages)
    notices = [page_notice(page) for page in outline.pages if page.flagged]
    yield f'{_opening(document, outline)},"notices":{json.dumps(notices)},"chunks":'
    yield from _array(cut_chunks(document.pages, options.margins, outline, options.chunk_size))
    yield "}"


def _opening(document: Document, outline: Outline) -> str:
    summary = Summary.of(document, usage=Usage.of(outline.pages, document.seconds))
    return summary.model_dump_json().removesuffix("}")


def _array(items: Iterable[BaseModel]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        yield ("," if index else "") + item.model_dump_json()
    yield "]"
