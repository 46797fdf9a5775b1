"""Heading levels that agree over a document. A model sees one page, and ranks headings within it.

Headings that are numbered alike, or else printed alike, form a group. Groups are ranked by type
size and then by numbering, and the PDF's own outline overrules both.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_low, mode

from ocrserve.document import Block, Page
from ocrserve.render.content import HEADINGS, MAX_HEADING_LEVEL, heading_level
from ocrserve.similarity import letters, likeness

_SAME_SIZE = 0.9
"""Neighbouring heading sizes (12, 14, 16, 18 pt) are further apart than this."""
_SAME_TITLE = 0.9
_HAN = "[一二三四五六七八九十百零〇0-9]+"
_ORDINAL = r" (?:\d+|[IVXLC]+|[A-Z])\b"
_ROMAN, _LETTER = r"[IVX]+\. ", r"[A-Z]\. "
_NUMBERINGS = (
    rf"(?i:part|teil|partie|parte|часть){_ORDINAL}|第{_HAN}(?:部分|[编篇部])",
    rf"(?i:chapter|kapitel|chapitre|cap[ií]t[uo]lo|глава){_ORDINAL}|第{_HAN}章",
    _ROMAN,
    rf"第{_HAN}[节節]",
    rf"(?i:article|artikel|art[ií]culo|статья) (?:\d+|[IVXLC]+)\b|§ ?\d|第{_HAN}[条條]",
    "[一二三四五六七八九十]+、",
    _LETTER,
    "[（(][一二三四五六七八九十]+[）)]",
    r"\d{1,2}(?:[.)]? |[.、](?!\d))",
    *(rf"(?:\d{{1,2}}|[A-Z])(?:\.\d{{1,2}}){{{dots}}}(?!\.?\d)" for dots in range(1, 6)),
)
"""Ways to number a heading, from the outermost."""
_NUMBERING = re.compile("(?i:section )?(?:{})".format("|".join(f"({n})" for n in _NUMBERINGS)))


@dataclass(frozen=True)
class Outline:
    """What one pass over a document learns."""

    levels: Mapping[tuple[int, int], int]
    """By page number and block index. A heading that is not here keeps the model's level."""
    pages: Sequence[Page]
    """Without their blocks."""


@dataclass
class _Heading:
    place: tuple[int, int]
    level: int
    bookmarked: int | None
    numbering: int | None
    size: float | None


class OutlineReader:
    """Takes a document's pages in order."""

    def __init__(self) -> None:
        self._headings: list[_Heading] = []
        self._bare: list[Page] = []

    def add(self, page: Page) -> None:
        self._bare.append(replace(page, blocks=(), bookmarks=()))
        for index, block in enumerate(page.blocks):
            if block.type in HEADINGS:
                self._headings.append(_heading(page, index, block))

    def finish(self) -> Outline:
        return Outline(_levels(self._headings), self._bare)


def read_outline(pages: Iterable[Page]) -> Outline:
    reader = OutlineReader()
    for page in pages:
        reader.add(page)
    return reader.finish()


def _heading(page: Page, index: int, block: Block) -> _Heading:
    text = " ".join(block.content.split())
    number = _NUMBERING.match(text)
    numbering = number.lastindex - 1 if number and number.lastindex else None
    size = block.type_size
    if size and page.width > page.height:
        size *= page.height / page.width  # So that turning the paper changes no size.
    level = _bookmarked_level(page, text)
    return _Heading((page.number, index), heading_level(block), level, numbering, size)


def _bookmarked_level(page: Page, text: str) -> int | None:
    def match(title: str) -> tuple[float, float]:
        # An outline often leaves the numbers out.
        whole = likeness(title, text)
        return max(whole, likeness(_unnumbered(title), _unnumbered(text))), whole

    best = max(page.bookmarks, key=lambda bookmark: match(bookmark.title), default=None)
    return best.level if best and letters(text) and match(best.title)[0] >= _SAME_TITLE else None


def _unnumbered(text: str) -> str:
    number = _NUMBERING.match(text)
    return (number and letters(text[number.end() :])) or text


def _levels(headings: list[_Heading]) -> dict[tuple[int, int], int]:
    _discard_stray_numberings(headings)
    if headings and headings[0].level == 1 and headings[0].size:
        # The document's title stays one, even if something else is printed larger.
        headings[0].size = max(heading.size or 0 for heading in headings)
    groups = _ranked_groups(headings)
    grouped = {heading.place for group in groups for heading in group}
    loose = [h for h in headings if h.place not in grouped and h.bookmarked is None]
    titled = any(heading.level == 1 for heading in loose)
    anchors = [[h.bookmarked for h in group if h.bookmarked] for group in groups]
    # The outline starts one level down if the document has a title that is not in it.
    shift = int(titled or (any(anchors) and not anchors[0] and 1 in next(filter(None, anchors))))
    levels: dict[tuple[int, int], int] = {}
    level = 0
    for group, bookmarked in zip(groups, anchors, strict=True):
        if bookmarked:
            level = mode(bookmarked) + shift
        elif level:
            level += 1
        else:
            level = max(1 if any(anchors) else min(h.level for h in group), 1 + titled)
        levels |= {heading.place: level for heading in group}
    levels |= {h.place: h.bookmarked + shift for h in headings if h.bookmarked}
    return {place: min(level, MAX_HEADING_LEVEL) for place, level in levels.items()}


def _discard_stray_numberings(headings: list[_Heading]) -> None:
    """One number is no scheme ("10 tips"), and `A.` is a level only under Roman numerals."""
    used = Counter(heading.numbering for heading in headings if heading.numbering is not None)
    has_roman = _NUMBERINGS.index(_ROMAN) in used
    for heading in headings:
        is_letter = heading.numbering == _NUMBERINGS.index(_LETTER)
        if used.total() == 1 or (is_letter and not has_roman):
            heading.numbering = None


def _ranked_groups(headings: list[_Heading]) -> list[list[_Heading]]:
    """From the outermost. Headings with neither a number nor a size are in none."""
    size_ranks = _size_ranks(heading.size for heading in headings if heading.size)
    numbered: dict[int, list[_Heading]] = defaultdict(list)
    for heading in headings:
        if heading.numbering is not None:
            numbered[heading.numbering].append(heading)
    groups: dict[tuple[int, int], list[_Heading]] = defaultdict(list)
    outermost: dict[int, int] = {}
    rank = 0
    for numbering, group in sorted(numbered.items()):
        # An inner numbering never outranks an outer one, whatever its size.
        rank = max(rank, median_low([size_ranks[h.size] for h in group if h.size] or [0]))
        groups[rank, numbering] = group
        outermost.setdefault(rank, numbering)
    for heading in headings:
        if heading.numbering is None and heading.size:
            rank = size_ranks[heading.size]
            groups[rank, outermost.get(rank, 0)].append(heading)
    return [groups[key] for key in sorted(groups)]


def _size_ranks(sizes: Iterable[float]) -> dict[float, int]:
    """0 for the largest type, and one more for each size that is clearly smaller."""
    ranks: dict[float, int] = {}
    largest: list[float] = []
    for size in sorted(set(sizes), reverse=True):
        if not largest or size < largest[-1] * _SAME_SIZE:
            largest.append(size)
        ranks[size] = len(largest) - 1
    return ranks
