"""The JSON formats, piece by piece."""

import json
from collections.abc import Iterable, Iterator
from typing import IO

from pydantic import BaseModel

from ocrserve.document import Document, Page
from ocrserve.options import Options
from ocrserve.render.chunks import cut_chunks
from ocrserve.render.content import HEADINGS, page_notice
from ocrserve.render.margins import MarginFilter
from ocrserve.render.markdown import markdown_pieces, stream_markdown, with_heading_level
from ocrserve.render.outline import Outline, OutlineReader, read_outline
from ocrserve.render.schemas import PageReply, Summary, Usage

PIECE_BYTES = 64 * 1024
_BEFORE_MARKDOWN, _BEFORE_PAGES = ',"markdown":"', '","pages":'


def stream_json(document: Document, options: Options) -> Iterator[str]:
    """A DocumentReply."""
    outline = read_outline(document.pages)
    yield _opening(document, outline) + _BEFORE_MARKDOWN
    yield from map(_escaped, stream_markdown(document.pages, options.margins, outline))
    yield _BEFORE_PAGES
    margins = MarginFilter(options.margins)
    yield from _array(PageReply.of(page, margins, options.words) for page in document.pages)
    yield "}"


def stream_chunks(document: Document, options: Options) -> Iterator[str]:
    """A ChunksReply."""
    outline = read_outline(document.pages)
    notices = [page_notice(page) for page in outline.pages if page.flagged]
    yield f'{_opening(document, outline)},"notices":{json.dumps(notices)},"chunks":'
    yield from _array(cut_chunks(document.pages, options.margins, outline, options.chunk_size))
    yield "}"


class EarlyJson:
    """The bytes of `stream_json`, written to two empty files as the pages come.

    Only the summary and the headings' levels depend on later pages, so only they are left.
    """

    def __init__(self, options: Options, markdown: IO[bytes], pages: IO[bytes]) -> None:
        self._options, self._markdown, self._pages = options, markdown, pages
        self._headings: list[tuple[int, tuple[int, int], str]] = []
        """Where each belongs in the Markdown's file, its place in the outline, and its piece."""
        self.outline = Outline({}, ())

    def take(self, pages: Iterable[Page]) -> None:
        """Goes through the pages once."""
        reader = OutlineReader()
        written = self._written(pages, reader)
        for text, part in markdown_pieces(written, self._options.margins, self.outline):
            if part and part.block.type in HEADINGS:
                place = part.page.number, part.position
                self._headings.append((self._markdown.tell(), place, text))
            else:
                self._markdown.write(_escaped(text).encode())
        self._markdown.seek(0)
        self._pages.seek(0)
        self.outline = reader.finish()

    def write(self, document: Document) -> Iterator[bytes]:
        """The document's pages need no blocks."""
        yield (_opening(document, self.outline) + _BEFORE_MARKDOWN).encode()
        for offset, place, text in self._headings:
            while before := self._markdown.read(min(offset - self._markdown.tell(), PIECE_BYTES)):
                yield before
            level = self.outline.levels.get(place)
            yield _escaped(with_heading_level(text, level) if level else text).encode()
        yield from _rest_of(self._markdown)
        yield f"{_BEFORE_PAGES}[".encode()
        yield from _rest_of(self._pages)
        yield b"]}"

    def _written(self, pages: Iterable[Page], reader: OutlineReader) -> Iterator[Page]:
        margins = MarginFilter(self._options.margins)
        for index, page in enumerate(pages):
            reader.add(page)
            reply = PageReply.of(page, margins, self._options.words)
            self._pages.write(_item(index, reply).encode())
            yield page


def _rest_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(PIECE_BYTES), b"")


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _opening(document: Document, outline: Outline) -> str:
    summary = Summary.of(document, usage=Usage.of(outline.pages, document.seconds))
    return summary.model_dump_json().removesuffix("}")


def _item(index: int, item: BaseModel) -> str:
    return ("," if index else "") + item.model_dump_json()


def _array(items: Iterable[BaseModel]) -> Iterator[str]:
    yield "["
    yield from (_item(index, item) for index, item in enumerate(items))
    yield "]"
