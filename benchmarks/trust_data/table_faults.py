"""The faults that models make in tables. Each gives None where it cannot be planted."""

import random
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from benchmarks.trust_data.pages import KnownPage
from benchmarks.trust_data.planting import NUMBER, Planted, pick_block, with_blocks, without_last
from ocrserve.document import Block, BlockType
from ocrserve.table import cells_of, column_count, row_count, rows_of, with_cells

Texts = dict[tuple[int, int], str]
"""By row and column."""


def _plain_rows(block: Block) -> list[int]:
    """Of a table of three or more, those after the first that have text and cut through no cell."""
    cells = cells_of(block)
    spanned = {c.row + step for c in cells if c.row_span > 1 for step in range(c.row_span)}
    rows = {cell.row for cell in cells if cell.row and cell.text} - spanned
    return sorted(rows) if row_count(cells) > 2 else []


def _change_row(page: KnownPage, rng: random.Random, copies: int) -> Planted:
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    block = page.blocks[index]
    cells = cells_of(block)
    rows, plain = row_count(cells), _plain_rows(block)
    row = rng.choice([rng.choice(plain), plain[-1]])
    if row == rows - 1 and not copies and rng.random() < 0.5:
        block = without_last(block, rows)
    kept = [
        replace(cell, row=cell.row + (copies - 1) * (cell.row > row) + copy)
        for cell in cells
        for copy in range(copies if cell.row == row else 1)
    ]
    return with_blocks(page, index, with_cells(block, kept))


def dropped_row(page: KnownPage, rng: random.Random) -> Planted:
    return _change_row(page, rng, copies=0)


def doubled_row(page: KnownPage, rng: random.Random) -> Planted:
    return _change_row(page, rng, copies=2)


def wrong_cell(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    cells = {(cell.row, cell.column): cell for cell in cells_of(page.blocks[index])}
    moves = [
        ((row, column), beside)
        for (row, column), cell in cells.items()
        for beside in ((row, column - 1), (row, column + 1), (row + 1, column))
        if row and NUMBER.search(cell.text) and beside in cells and not cells[beside].text
    ]
    if not moves:
        return None
    here, there = rng.choice(moves)
    cells[there] = replace(cells[there], text=cells[here].text)
    cells[here] = replace(cells[here], text="")
    return with_blocks(page, index, with_cells(page.blocks[index], cells.values()))


def invented_tick(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    cells = cells_of(page.blocks[index])
    if not (empty := [cell for cell in cells if cell.row and not cell.text]):
        return None
    chosen, tick = rng.choice(empty), rng.choice("✓X")
    ticked = [replace(cell, text=tick) if cell is chosen else cell for cell in cells]
    return with_blocks(page, index, with_cells(page.blocks[index], ticked))


def shifted_row(page: KnownPage, rng: random.Random) -> Planted:
    """An empty cell is skipped, so all that follow it lie one column too far left."""
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    rows, plain = rows_of(cells_of(page.blocks[index])), _plain_rows(page.blocks[index])
    gaps = [
        (row, at)
        for row in rows
        if row and row[0].row in plain and all(cell.column_span == 1 for cell in row)
        for at, cell in enumerate(row[:-1])
        if not cell.text and row[at + 1].text
    ]
    if not gaps:
        return None
    row, at = rng.choice(gaps)
    texts = [cell.text for cell in (*row[:at], *row[at + 1 :], row[at])]
    shifted = [replace(cell, text=text) for cell, text in zip(row, texts, strict=True)]
    others = [cell for other in rows if other is not row for cell in other]
    return with_blocks(page, index, with_cells(page.blocks[index], [*others, *shifted]))


def merged_rows(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    cells, plain = cells_of(page.blocks[index]), _plain_rows(page.blocks[index])
    row = rng.choice(plain)
    under = {cell.column: cell.text for cell in cells if cell.row == row + 1}
    if row + 1 not in plain or under.keys() != {cell.column for cell in cells if cell.row == row}:
        return None
    merged = [
        replace(cell, text=f"{cell.text} {under[cell.column]}".strip())
        if cell.row == row
        else replace(cell, row=cell.row - (cell.row > row))
        for cell in cells
        if cell.row != row + 1
    ]
    return with_blocks(page, index, with_cells(page.blocks[index], merged))


def _change_texts(
    page: KnownPage, rng: random.Random, change: Callable[[Texts, list[int], int], None]
) -> Planted:
    """`change` is given the rows in which no cell spans, and the number of columns."""
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    cells = cells_of(block := page.blocks[index])
    texts, width = {(cell.row, cell.column): cell.text for cell in cells}, column_count(cells)
    rows = [row for row in _plain_rows(block) if all((row, at) in texts for at in range(width))]
    if min(len(rows), width) < 2:
        return None
    change(texts, rows, width)
    changed = (replace(cell, text=texts[cell.row, cell.column]) for cell in cells)
    return with_blocks(page, index, with_cells(block, changed))


def joined_cells(page: KnownPage, rng: random.Random) -> Planted:
    """A cell takes the text of the one beside or under it, which stays empty."""

    def join(texts: Texts, rows: list[int], width: int) -> None:
        (row, below), column = rng.choice(list(pairwise(rows))), rng.randrange(width - 1)
        other = rng.choice([(row, column + 1), (below, column)])
        texts[row, column], texts[other] = f"{texts[row, column]} {texts[other]}".strip(), ""

    return _change_texts(page, rng, join)


def slipped_column(page: KnownPage, rng: random.Random) -> Planted:
    """A cell is skipped, so all those under it lie one row too high."""

    def slip(texts: Texts, rows: list[int], width: int) -> None:
        column = rng.randrange(width)
        for row, below in pairwise(rows[rng.randrange(len(rows) - 1) :]):
            texts[row, column], texts[below, column] = texts[below, column], ""

    return _change_texts(page, rng, slip)


def swapped_rows(page: KnownPage, rng: random.Random) -> Planted:
    def swap(texts: Texts, rows: list[int], width: int) -> None:
        one, other = rng.sample(rows, 2)
        for at in range(width):
            texts[one, at], texts[other, at] = texts[other, at], texts[one, at]

    return _change_texts(page, rng, swap)


def joined_columns(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    cells = cells_of(page.blocks[index])
    if column_count(cells) < 2 or any(cell.row_span * cell.column_span > 1 for cell in cells):
        return None
    gone = rng.randrange(1, column_count(cells))
    beside = {(cell.row, gone - 1): cell.text for cell in cells if cell.column == gone}
    joined = [
        replace(
            cell,
            column=cell.column - (cell.column > gone),
            text=f"{cell.text} {beside.get((cell.row, cell.column), '')}".strip(),
        )
        for cell in cells
        if cell.column != gone
    ]
    return with_blocks(page, index, with_cells(page.blocks[index], joined))


def table_as_picture(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _plain_rows)) is None:
        return None
    return with_blocks(page, index, Block(BlockType.FIGURE, "", page.blocks[index].boxes))
