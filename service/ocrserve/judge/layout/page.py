"""Puts a page's lines in order, and makes blocks of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

from ocrserve.boxes import union
from ocrserve.document import Block, BlockType, Box, Cell, Origin, Word
from ocrserve.judge.layout.columns import regions_of
from ocrserve.judge.layout.margins import SMALL_PRINT_ZONE, split_margins
from ocrserve.judge.layout.paragraphs import Body, paragraphs_of, size_of, type_of
from ocrserve.judge.layout.pieces import (
    Direction,
    Piece,
    Row,
    body_size,
    by_direction,
    pieces_of,
    rows_of,
    turned,
    weighted_median,
)
from ocrserve.judge.layout.ruled import RuledTable, with_ruled_tables
from ocrserve.judge.layout.tables import tables_in
from ocrserve.judge.layout.text import Vocabulary, joined
from ocrserve.similarity import letters
from ocrserve.table import with_cells
from ocrserve.witness import Line

HEADING_LEVELS = {BlockType.TITLE: 1, BlockType.HEADING: 2}


class _Section(NamedTuple):
    rows: list[Row]
    body: Body
    margin: BlockType | None = None


class _Writing(NamedTuple):
    """All that runs in one direction."""

    direction: Direction
    pieces: list[Piece]
    body: Body
    is_main: bool


def reading_order(lines: Iterable[Line], aspect: float) -> list[Line]:
    """Every line, trusted or not. `aspect` is the page's width over its height."""
    regions = _regions(list(lines), aspect)
    return [piece.line for region in regions for row in region.rows for piece in row]


def blocks_from(
    lines: Iterable[Line],
    aspect: float,
    margins: Mapping[Line, BlockType] | None = None,
    rules: Sequence[Box] = (),
) -> list[Block]:
    """The text of the trusted lines, each once. Only bullets and line-end hyphens are dropped.

    A few lines do not show where their page's body starts, so they need its `margins`.
    """
    kept = _legible(lines)
    vocabulary, regions = Vocabulary(kept), _regions(kept, aspect, margins, rules)
    return [block for region in regions for block in _blocks(region, vocabulary)]


def margins_of(page: Iterable[Line], aspect: float) -> dict[Line, BlockType]:
    """The lines of the header and of the footer."""
    return {
        piece.line: kind
        for head, _, foot in map(_find_margins, _writings(_legible(page), aspect))
        for kind, pieces in ((BlockType.HEADER, head), (BlockType.FOOTER, foot))
        for piece in pieces
    }


def ruled_texts(lines: Iterable[Line], aspect: float, rules: Sequence[Box]) -> set[str]:
    """The letters of each cell that rules enclose, in the tables that are ruled throughout."""
    regions = _regions(_legible(lines), aspect, {}, rules)
    pieces = (piece for region in regions for row in region.rows for piece in row)
    tables = (piece for piece in pieces if isinstance(piece, RuledTable))
    return {letters(cell.text) for table in tables for cell in table.cells(Vocabulary())[0]}


def type_size(lines: Iterable[Line], aspect: float) -> float | None:
    """The full height of these lines' type, whatever letters and superscripts they have."""
    groups = by_direction(lines, aspect).items()
    pieces = [piece for way, group in groups for piece in pieces_of(group, way, aspect)]
    return body_size(pieces) if pieces else None


def _legible(lines: Iterable[Line]) -> list[Line]:
    return [line for line in lines if line.trusted and line.text.strip()]


def _regions(
    lines: list[Line],
    aspect: float,
    margins: Mapping[Line, BlockType] | None = None,
    rules: Sequence[Box] = (),
) -> list[_Section]:
    headers, bodies, footers = [], [], []
    for writing in _writings(lines, aspect):
        head, pieces, foot = _find_margins(writing) if margins is None else _part(writing, margins)
        headers.append(_Section(rows_of(head), writing.body, BlockType.HEADER))
        # What runs downwards is vertical Chinese or Japanese, unless it is known to be turned.
        tables = writing.direction is not Direction.DOWN or any(p.line.turn for p in pieces)
        plane = partial(turned, direction=writing.direction, aspect=aspect)
        pieces = with_ruled_tables(pieces, rules if tables else (), plane)
        bodies += [_Section(rows, writing.body) for rows in regions_of(pieces, tables)]
        footers.append(_Section(rows_of(foot), writing.body, BlockType.FOOTER))
    return headers + bodies + footers


def _writings(lines: list[Line], aspect: float) -> Iterator[_Writing]:
    for rank, (direction, group) in enumerate(by_direction(lines, aspect).items()):
        pieces = pieces_of(group, direction, aspect)
        bold = sum(len(line.text) * (1 if line.bold else -1) for line in group) > 0
        # Small print can hold most of a cover's characters, but seldom most of its lines.
        by_lines = weighted_median((piece.size, 1) for piece in pieces if len(piece.line.words) > 1)
        yield _Writing(direction, pieces, Body(max(body_size(pieces), by_lines), bold), rank == 0)


def _find_margins(writing: _Writing) -> tuple[list[Piece], list[Piece], list[Piece]]:
    """The header, the body and the footer."""
    if writing.direction in (Direction.RIGHT, Direction.LEFT):
        return split_margins(writing.pieces, writing.body.size)
    # Notices and stamps run along the side of a page whose own text is level.
    notices = () if writing.is_main else filter(_at_side, (piece.line for piece in writing.pieces))
    return _part(writing, dict.fromkeys(notices, BlockType.FOOTER))


def _part(
    writing: _Writing, margins: Mapping[Line, BlockType]
) -> tuple[list[Piece], list[Piece], list[Piece]]:
    head, body, foot = (
        [piece for piece in writing.pieces if margins.get(piece.line) is kind]
        for kind in (BlockType.HEADER, None, BlockType.FOOTER)
    )
    return head, body, foot


def _at_side(line: Line) -> bool:
    return line.box[2] <= SMALL_PRINT_ZONE or line.box[0] >= 1 - SMALL_PRINT_ZONE


def _blocks(region: _Section, vocabulary: Vocabulary) -> Iterator[Block]:
    rows = region.rows
    if region.margin:
        # Each by itself, so that a page number can be told from the running title beside it.
        for piece in chain(*rows):
            yield _block(region.margin, [piece.line], vocabulary)
        return
    loose: list[Row] = []
    for row in rows:
        for table in (piece for piece in row if isinstance(piece, RuledTable)):
            yield from _unruled(loose, region.body, vocabulary)
            yield _table(list(table.contents.values()), *table.cells(vocabulary))
            loose = []
        if rest := [piece for piece in row if not isinstance(piece, RuledTable)]:
            loose.append(rest)
    yield from _unruled(loose, region.body, vocabulary)


def _unruled(rows: list[Row], body: Body, vocabulary: Vocabulary) -> Iterator[Block]:
    done = 0
    for table in tables_in(rows, vocabulary):
        yield from _prose(rows[done : table.start], body, vocabulary)
        yield _table(rows[table.start : table.end], table.cells, table.words)
        done = table.end
    yield from _prose(rows[done:], body, vocabulary)


def _table(rows: list[Row], cells: Iterable[Cell], words: tuple[Word, ...]) -> Block:
    return with_cells(
        replace(_block(BlockType.TABLE, _lines(rows), Vocabulary()), words=words), cells
    )


def _prose(rows: list[Row], body: Body, vocabulary: Vocabulary) -> Iterator[Block]:
    for paragraph, following in pairwise([*paragraphs_of(rows, body), []]):
        block = _block(BlockType.TEXT, _lines(paragraph), vocabulary)
        kind = type_of(paragraph, block.content, body, following)
        if kind in HEADING_LEVELS:
            block = replace(block, level=HEADING_LEVELS[kind], type_size=size_of(paragraph[0]))
        elif kind is BlockType.LIST_ITEM:
            marker, _, rest = block.content.partition(" ")
            number = marker if marker[0].isdigit() else None
            block = replace(block, content=rest, words=block.words[1:], marker=number, level=1)
        yield replace(block, type=kind)


def _lines(rows: Iterable[Row]) -> list[Line]:
    return [piece.line for row in rows for piece in row]


def _block(kind: BlockType, lines: Sequence[Line], vocabulary: Vocabulary) -> Block:
    text, words = joined(lines, vocabulary)
    # One word from the line reader makes the block only as sure as the line reader.
    scanned = any(line.source is Origin.LINE_READER for line in lines)
    source = Origin.LINE_READER if scanned else Origin.TEXT_LAYER
    return Block(kind, text, (union(line.box for line in lines),), source=source, words=words)
