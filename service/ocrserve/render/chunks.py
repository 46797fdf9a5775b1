"""A document cut into chunks for a search index: at headings, then at blocks, then within them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import NamedTuple

from ocrserve.document import Block, BlockType, Page, PageStatus
from ocrserve.options import Margins
from ocrserve.render import content
from ocrserve.render.flow import JoinedBlock, Part, flow, join_parts
from ocrserve.render.grid import header_rows
from ocrserve.render.links import find_anchors, safe_links
from ocrserve.render.markdown import OpenList, block_markdown, item_markdown, pipe_rows, pipe_rule
from ocrserve.render.outline import Outline
from ocrserve.render.schemas import DocumentChunk, Place
from ocrserve.render.text import inline_text
from ocrserve.table import cells_of

_GAP = "\n\n"
_WORST_LAST = (PageStatus.BLANK, PageStatus.OK, PageStatus.PARTIAL, PageStatus.FAILED)
_BREAKS = tuple(
    re.compile(pattern) for pattern in (r"\n", r"[.!?؟।][\"'”’)]*\s|[。！？]", r"\s|[，、；]")
)
"""Where a text is best cut: after a line, a sentence or a word."""


class _Piece(NamedTuple):
    text: str
    parts: Sequence[Part]
    item: Block | None = None
    """A list item, whose indentation depends on the items before it in the chunk."""


def cut_chunks(
    pages: Iterable[Page], margins: Margins, outline: Outline, size: int
) -> Iterator[DocumentChunk]:
    """Only a formula, or a table's row with its header, can make a chunk longer than `size`."""
    path: list[tuple[int, str]] = []
    draft = _Draft()
    for passage in flow(pages, margins, outline):
        if isinstance(passage, Page):
            continue
        block = passage.first.block
        if is_heading := block.type in content.HEADINGS:
            level = content.heading_level(block)
            if draft.has_body or (path and level <= path[-1][0]):
                yield from draft.finish()
            title = " ".join(inline_text(block.content).split())
            path = [*(outer for outer in path if outer[0] < level), (level, title)]
        # A block that must be cut anyway starts in its headings' chunk.
        room = size if draft.has_body else size - draft.length - len(_GAP) * bool(draft.length)
        cut = _table_pieces if block.type is BlockType.TABLE else _text_pieces
        for piece in cut(passage, size, room if room > size // 2 else size):
            if not draft.add(piece, size):
                yield from draft.finish()
                draft.add(piece, size)
            draft.headings = [title for _, title in path]
            draft.has_body = not is_heading
    yield from draft.finish()


class _Draft:
    """The chunk that is being filled."""

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.headings: list[str] = []
        self.has_body = False
        self.length = 0
        self._texts: list[str] = []
        self._statuses: dict[int, PageStatus] = {}
        self._places: list[Place] = []
        self._lists: tuple[OpenList, ...] = ()

    def add(self, piece: _Piece, size: int) -> bool:
        """False if it does not fit. An empty chunk takes anything."""
        text, lists = item_markdown(piece.item, self._lists) if piece.item else (piece.text, ())
        if self.length:
            text = ("\n" if lists and self._lists else _GAP) + text
            if self.length + len(text) > size:
                return False
        self._texts.append(text)
        self.length, self._lists = self.length + len(text), lists
        for page, _, block in piece.parts:
            self._statuses[page.number] = page.status
            self._places += (Place(page=page.number, box=box) for box in block.boxes)
        return True

    def finish(self) -> Iterator[DocumentChunk]:
        if self.length:
            yield DocumentChunk(
                text="".join(self._texts),
                headings=self.headings,
                pages=sorted(self._statuses),
                boxes=list({(place.page, place.box): place for place in self._places}.values()),
                status=max(self._statuses.values(), key=_WORST_LAST.index),
            )
        self._clear()


def _table_pieces(table: JoinedBlock, size: int, room: int) -> Iterator[_Piece]:
    """Runs of rows, each under the header."""
    first = table.first
    lines = pipe_rows(first.block, fill_spans=True)
    if not lines:
        return
    count = header_rows(cells_of(first.block))
    header = "\n".join([lines[0], pipe_rule(first.block), *lines[1:count]])
    later = ((row, part) for part in table.rest for row in pipe_rows(part.block, fill_spans=True))
    rows = chain(((row, first) for row in lines[count:]), later)
    run: list[tuple[str, Part]] = []
    length = len(header)
    for row in rows:
        run.append(row)
        length += 1 + len(row[0])
        while length > size and len(run) > 1:
            ends = list(accumulate(1 + len(line) for line, _ in run))
            taken = max(bisect_right(ends, room - len(header)), 1)
            yield _rows_piece(header, run[:taken])
            run, length, room = run[taken:], length - ends[taken - 1], size
    yield _rows_piece(header, run) if run else _Piece(header, [first])


def _rows_piece(header: str, run: Sequence[tuple[str, Part]]) -> _Piece:
    parts = {part.page.number: part for _, part in run}
    return _Piece("\n".join([header, *(line for line, _ in run)]), list(parts.values()))


def _text_pieces(passage: JoinedBlock, size: int, room: int) -> Iterator[_Piece]:
    parts = list(passage)
    block, texts = join_parts(parts)
    # A URL cannot be cut, so one that would crowd out the text is left out.
    links = tuple(link for link in block.links if len(link.url) < size // 2)
    block = replace(block, image=None, links=links)
    whole = block_markdown(block)
    if len(whole) <= size or block.type is BlockType.FORMULA:
        if whole:
            yield _Piece(whole, parts, block if block.type is BlockType.LIST_ITEM else None)
        return
    part_ends = list(accumulate(map(len, texts)))
    cutter = _Cutter(block)
    start = 0
    while start < len(block.content):
        end = cutter.next_cut(start, room)
        piece = cutter.between(start, end)
        if text := block_markdown(piece):
            own = parts[bisect_right(part_ends, start) : bisect_right(part_ends, end - 1) + 1]
            yield _Piece(text, own, piece if piece.type is BlockType.LIST_ITEM else None)
        start, room = end, size


class _Cutter:
    """Cuts a block's content so that each piece's Markdown, escapes and links included, fits."""

    def __init__(self, block: Block) -> None:
        self._block = block
        text = block.content
        self._anchors = find_anchors(text, safe_links(block), block.words)
        formulas = () if block.type is BlockType.CODE else content.MATHS.finditer(text)
        self._formulas = [match.span() for match in formulas]

    def between(self, start: int, end: int) -> Block:
        block = self._block
        links = tuple(
            replace(link, text=block.content[max(first, start) : min(last, end)])
            for first, last, link in self._anchors
            if first < end and start < last
        )
        kind = BlockType.TEXT if start and block.type is BlockType.LIST_ITEM else block.type
        return replace(block, type=kind, content=block.content[start:end], links=links, words=())

    def next_cut(self, start: int, room: int) -> int:
        text = self._block.content
        ends = range(start + 1, min(start + room, len(text)) + 1)
        fitting = bisect_right(ends, room, key=lambda end: self._length(start, self._outside(end)))
        limit = self._outside(start + fitting)
        if limit <= start:  # Not even one character or formula fits.
            formula = self._formula_around(start + 1)
            return formula[1] if formula else start + 1
        if limit == len(text):
            return limit
        # A line or a sentence must fill half the room; failing that, any word's end will do.
        for pattern in _BREAKS:
            earliest = start if pattern is _BREAKS[-1] else (start + limit) // 2
            cuts = [match.end() for match in pattern.finditer(text, earliest, limit)]
            for cut in reversed(cuts):
                if not self._formula_around(cut) and self._length(start, cut) <= room:
                    return cut
        return limit

    def _length(self, start: int, end: int) -> int:
        return len(block_markdown(self.between(start, end)))

    def _outside(self, cut: int) -> int:
        formula = self._formula_around(cut)
        return formula[0] if formula else cut

    def _formula_around(self, cut: int) -> tuple[int, int] | None:
        index = bisect_right(self._formulas, (cut, 0)) - 1
        return self._formulas[index] if index >= 0 and cut < self._formulas[index][1] else None
