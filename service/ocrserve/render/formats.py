"""Every format but the searchable PDF, behind one function."""

from collections.abc import Iterator

from ocrserve.document import Document
from ocrserve.options import Format, Options
from ocrserve.render.hocr import stream_hocr
from ocrserve.render.html import stream_html
from ocrserve.render.json_reply import PIECE_BYTES, stream_chunks, stream_json
from ocrserve.render.markdown import stream_markdown
from ocrserve.render.outline import read_outline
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
        if len(gathered) >= PIECE_BYTES:
            yield bytes(gathered)
            gathered.clear()
    if gathered:
        yield bytes(gathered)


def _texts(document: Document, options: Options) -> Iterator[str]:
    match options.format:
        case Format.JSON:
            return stream_json(document, options)
        case Format.MARKDOWN:
            return stream_markdown(document.pages, options.margins, read_outline(document.pages))
        case Format.TEXT:
            return stream_text(document.pages, options.margins)
        case Format.HTML:
            return stream_html(document, options.margins)
        case Format.CHUNKS:
            return stream_chunks(document, options)
        case Format.HOCR:
            return stream_hocr(document)
        case _:
            raise ValueError(f"{options.format} cannot be written from the document alone")
