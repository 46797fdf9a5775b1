"""A document as hOCR 1.2, in XHTML: its words, each with its box in pixels where that is known."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import count

from ocrserve import __version__
from ocrserve.boxes import WHOLE_PAGE
from ocrserve.document import Block, BlockType, Box, Document, Page, Word
from ocrserve.render.content import page_notice, printable
from ocrserve.render.text import block_text, block_words
from ocrserve.similarity import UNSPACED

_UNSPACED = re.compile(f"[{UNSPACED}]")
_CAPABILITIES = "ocr_page ocr_carea ocr_par ocr_line ocrx_word ocr_image"


def stream_hocr(document: Document) -> Iterator[str]:
    title = escape(printable(document.filename or "Document"))
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html>\n'
        f'<html xmlns="http://www.w3.org/1999/xhtml">\n<head>\n<title>{title}</title>\n'
        '<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>\n'
        f'<meta name="ocr-system" content="ocrserve {__version__}"/>\n'
        f'<meta name="ocr-capabilities" content="{_CAPABILITIES}"/>\n</head>\n<body>\n'
    )
    for page in document.pages:
        yield _PageWriter(page).write()
    yield "</body>\n</html>\n"


class _PageWriter:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._ids = count(1)

    def write(self) -> str:
        page = self._page
        title = f"bbox 0 0 {page.width} {page.height}; ppageno {page.number - 1}"
        if page.dpi:
            title += f"; scan_res {round(page.dpi)} {round(page.dpi)}"
        notice = page_notice(page)
        notice = notice and f' data-notice="{escape(notice)}"'
        blocks = "".join(map(self._block, page.blocks))
        return (
            f'<div class="ocr_page" id="page_{page.number}" title="{title}" '
            f'data-status="{page.status}"{notice}>\n{blocks}</div>\n'
        )

    def _block(self, block: Block) -> str:
        words = _words(block)
        if not words:
            is_figure = block.type is BlockType.FIGURE
            return self._element("div", "ocr_image", block.boxes, "") + "\n" if is_figure else ""
        boxes = _boxes(words)
        if len(boxes) < len(words):
            boxes = [*boxes, *block.boxes] or [WHOLE_PAGE]
        lines = "".join(f"\n{self._line(line, boxes)}" for line in _lines(words))
        paragraph = self._element("p", "ocr_par", boxes, f"{lines}\n")
        return self._element("div", "ocr_carea", boxes, paragraph) + "\n"

    def _line(self, words: Sequence[Word], within: Sequence[Box]) -> str:
        """Readers fail on a word or a line without a box, so an unplaced word is bare text."""
        parts = []
        previous = ""
        for word in words:
            if previous and not (_UNSPACED.match(previous[-1]) and _UNSPACED.match(word.text)):
                parts.append(" ")
            text = escape(printable(word.text), quote=False)
            parts.append(self._element("span", "ocrx_word", [word.box], text) if word.box else text)
            previous = word.text
        return self._element("span", "ocr_line", _boxes(words) or within, "".join(parts))

    def _element(self, tag: str, kind: str, boxes: Sequence[Box], body: str) -> str:
        name = f"{kind.partition('_')[2]}_{self._page.number}_{next(self._ids)}"
        title = f' title="{self._bbox(boxes)}"' if boxes else ""
        return f'<{tag} class="{kind}" id="{name}"{title}>{body}</{tag}>'

    def _bbox(self, boxes: Sequence[Box]) -> str:
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        width, height = self._page.width, self._page.height
        edges = min(lefts) * width, min(tops) * height, max(rights) * width, max(bottoms) * height
        return "bbox " + " ".join(str(round(edge)) for edge in edges)


def _words(block: Block) -> list[Word]:
    if block.type is BlockType.FORMULA:
        return [Word(text) for text in block_text(block).split()]
    words = list(block_words(block))
    if block.marker and not (words and words[0].text == block.marker):
        words.insert(0, Word(block.marker))
    return words


def _boxes(words: Iterable[Word]) -> list[Box]:
    return [word.box for word in words if word.box]


def _lines(words: Sequence[Word]) -> Iterator[list[Word]]:
    """A word without a box stays on the line of the word before it."""
    line: list[Word] = []
    last: Box | None = None
    for word in words:
        if last and word.box and not (_is_level(word.box, last) or _is_level(last, word.box)):
            yield line
            line = []
        line.append(word)
        last = word.box or last
    yield line


def _is_level(box: Box, other: Box) -> bool:
    return other[1] <= (box[1] + box[3]) / 2 <= other[3]
