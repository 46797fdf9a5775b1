"""The faults that models make, planted in a right answer. Each gives None where it cannot be."""

import random
import re
from collections.abc import Callable
from dataclasses import replace

from benchmarks.trust_data.pages import KnownPage
from ocrserve.boxes import union
from ocrserve.document import Block, BlockType
from ocrserve.table import cells_of, row_count, rows_of, with_cells

Planted = list[Block] | None
NUMBER = re.compile(r"\d[\d,.]*\d|\d")
LONG_WORD = re.compile(r"[^\W\d_]{5,}")
SIGN = re.compile(r"(?<=\d)%|[$€£¥<>≤≥±](?=\d)|(?<![^\s(])[-.](?=\d)")
"""One that changes what its number means."""
SHORTEST_LINE = 4


def _pick(page: KnownPage, rng: random.Random, fits: Callable[[Block], object]) -> int | None:
    indices = [index for index, block in enumerate(page.blocks) if fits(block)]
    return rng.choice(indices) if indices else None


def _is_text(block: Block) -> bool:
    return block.type is BlockType.TEXT and len(block.content) >= SHORTEST_LINE


def _plain_rows(block: Block) -> list[int]:
    """Of a table of three or more, those after the first that have text and cut through no cell."""
    cells = cells_of(block)
    spanned = {c.row + step for c in cells if c.row_span > 1 for step in range(c.row_span)}
    rows = {cell.row for cell in cells if cell.row and cell.text} - spanned
    return sorted(rows) if row_count(cells) > 2 else []


def _with(page: KnownPage, index: int, *blocks: Block) -> list[Block]:
    return [*page.blocks[:index], *blocks, *page.blocks[index + 1 :]]


def _without_last(block: Block, parts: int) -> Block:
    """A model that stops early draws its box round what it wrote."""
    left, top, right, bottom = block.boxes[0]
    return replace(block, boxes=((left, top, right, bottom - (bottom - top) / parts),))


def dropped_line(page: KnownPage, rng: random.Random) -> Planted:
    if (index := _pick(page, rng, _is_text)) is None:
        return None
    block, lines = page.blocks[index], list(page.lines[index])
    at = rng.choice([at for at, line in enumerate(lines) if len(line) >= SHORTEST_LINE] or [0])
    if at == len(lines) - 1 and rng.random() < 0.5:
        block = _without_last(block, len(lines))
    del lines[at]
    return _with(page, index, *([replace(block, content="".join(lines).strip())] if lines else []))


def dropped_block(page: KnownPage, rng: random.Random) -> Planted:
    index = _pick(page, rng, _is_text)
    return None if index is None else _with(page, index)


def doubled_line(page: KnownPage, rng: random.Random) -> Planted:
    if (index := _pick(page, rng, _is_text)) is None:
        return None
    block, lines = page.blocks[index], list(page.lines[index])
    if rng.random() < 0.5:
        return _with(page, index, block, block)
    at = rng.randrange(len(lines))
    lines.insert(at, f"{lines[at].rstrip()} ")
    return _with(page, index, replace(block, content="".join(lines)))


def invented_text(page: KnownPage, rng: random.Random) -> Planted:
    if (index := _pick(page, rng, _is_text)) is None:
        return None
    block, words = page.blocks[index], "All rights are reserved by the publisher of this volume."
    if rng.random() < 0.5:
        return _with(page, index, replace(block, content=f"{block.content} {words}"))
    return [*page.blocks, Block(BlockType.TEXT, words, ((0.1, 0.985, 0.6, 0.998),))]


def _change_row(page: KnownPage, rng: random.Random, copies: int) -> Planted:
    if (index := _pick(page, rng, _plain_rows)) is None:
        return None
    block = page.blocks[index]
    cells = cells_of(block)
    rows, plain = row_count(cells), _plain_rows(block)
    row = rng.choice([rng.choice(plain), plain[-1]])
    if row == rows - 1 and not copies and rng.random() < 0.5:
        block = _without_last(block, rows)
    kept = [
        replace(cell, row=cell.row + (copies - 1) * (cell.row > row) + copy)
        for cell in cells
        for copy in range(copies if cell.row == row else 1)
    ]
    return _with(page, index, with_cells(block, kept))


def dropped_row(page: KnownPage, rng: random.Random) -> Planted:
    return _change_row(page, rng, copies=0)


def doubled_row(page: KnownPage, rng: random.Random) -> Planted:
    return _change_row(page, rng, copies=2)


def wrong_cell(page: KnownPage, rng: random.Random) -> Planted:
    if (index := _pick(page, rng, _plain_rows)) is None:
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
    return _with(page, index, with_cells(page.blocks[index], cells.values()))


def shifted_row(page: KnownPage, rng: random.Random) -> Planted:
    """An empty cell is skipped, so all that follow it lie one column too far left."""
    if (index := _pick(page, rng, _plain_rows)) is None:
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
    return _with(page, index, with_cells(page.blocks[index], [*others, *shifted]))


def merged_rows(page: KnownPage, rng: random.Random) -> Planted:
    if (index := _pick(page, rng, _plain_rows)) is None:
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
    return _with(page, index, with_cells(page.blocks[index], merged))


def dropped_line_and_wrong_box(page: KnownPage, rng: random.Random) -> Planted:
    """Another block's box has grown over the one that lost the line."""
    if not (planted := dropped_line(page, rng)) or len(planted) < 2:
        return None
    pairs = enumerate(zip(planted, page.blocks, strict=False))
    changed = next((at for at, (new, old) in pairs if new != old), len(planted) - 1)
    at = changed - 1 if changed else 1
    planted[at] = replace(
        planted[at], boxes=(union([*planted[at].boxes, *planted[changed].boxes]),)
    )
    return planted


def _rewrite(
    page: KnownPage, rng: random.Random, pattern: re.Pattern[str], change: Callable[[str], str]
) -> Planted:
    def has(block: Block) -> bool:
        return any(map(pattern.search, [c.text for c in cells_of(block)] or [block.content]))

    def changed(text: str) -> str:
        match = rng.choice(list(pattern.finditer(text)))
        return text[: match.start()] + change(match[0]) + text[match.end() :]

    if (index := _pick(page, rng, has)) is None:
        return None
    block = page.blocks[index]
    if cells := list(cells_of(block)):
        at = rng.choice([at for at, cell in enumerate(cells) if pattern.search(cell.text)])
        cells[at] = replace(cells[at], text=changed(cells[at].text))
        return _with(page, index, with_cells(block, cells))
    return _with(page, index, replace(block, content=changed(block.content)))


def changed_number(page: KnownPage, rng: random.Random) -> Planted:
    """A digit is wrong, lost or doubled."""

    def change(number: str) -> str:
        at = rng.choice([at for at, digit in enumerate(number) if digit.isdigit()])
        others = [str((int(number[at]) + rng.randint(1, 9)) % 10), number[at] * 2]
        return number[:at] + rng.choice(others + [""] * (len(number) > 1)) + number[at + 1 :]

    return _rewrite(page, rng, NUMBER, change)


def lost_sign(page: KnownPage, rng: random.Random) -> Planted:
    return _rewrite(page, rng, SIGN, lambda sign: "")


def changed_word(page: KnownPage, rng: random.Random) -> Planted:
    def change(word: str) -> str:
        at = rng.randrange(1, len(word) - 1)
        return word[:at] + word[at + 1 :]

    return _rewrite(page, rng, LONG_WORD, change)


FAULTS: tuple[Callable[[KnownPage, random.Random], Planted], ...] = (
    *(dropped_line, dropped_row, changed_number, dropped_block, wrong_cell),
    *(doubled_line, doubled_row, invented_text, changed_word),
    *(lost_sign, shifted_row, merged_rows, dropped_line_and_wrong_box),
)
