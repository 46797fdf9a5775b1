"""Finds the rows that form a grid, and gives them their cells."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise, product
from statistics import median_high

from ocrserve.boxes import union, width
from ocrserve.document import Cell, Word
from ocrserve.judge.layout.columns import LEVEL
from ocrserve.judge.layout.pieces import (
    HEADING_SIZE,
    MAX_HANG,
    MIN_ENTRIES,
    MIN_GUTTER,
    TINY,
    Piece,
    Row,
    gap_between,
)
from ocrserve.judge.layout.text import Vocabulary, joined
from ocrserve.judge.layout.wrapping import MAX_WRAP_GAP, Entry, with_wrapped_lines
from ocrserve.similarity import OFF_BASELINE, is_currency_sign

MAX_ROW_GAP = 3
MAX_LONE_ROWS = 8
"""Rows with one entry between two with several: a long cell's lines, or subheadings."""
MIN_FILLED = 0.3
"""A sparser grid is the labels of a drawing."""

_WORD = re.compile(rf"[^\W\d{OFF_BASELINE}]{{3}}")
_NUMBERING = re.compile(r"\d{1,2}(\.\d{1,2})*")


@dataclass(frozen=True)
class Table:
    start: int
    end: int
    """It takes the rows from `start` to before `end`."""
    cells: tuple[Cell, ...]
    words: tuple[Word, ...]


def is_split(row: Row) -> bool:
    """Whether the row is several entries, as opposed to a line of text or a formula."""
    if len(row) < 2 or 2 * sum(piece.is_formula for piece in row) >= len(row):
        return False
    first, second = row[:2]
    hangs = second.left - first.right < MAX_HANG * second.size and (second.long or second.line.bold)
    numbered = first.is_marker or (hangs and _NUMBERING.fullmatch(first.line.text))
    return len(_entries(row)) > 1 + bool(numbered)


def tables_in(rows: list[Row], vocabulary: Vocabulary) -> Iterator[Table]:
    staggered = [False, *(_is_staggered(*pair) for pair in pairwise(rows)), False]
    split = [is_split(row) or any(staggered[at : at + 2]) for at, row in enumerate(rows)]
    start = done = 0
    while start < len(rows):
        end = _end_of_run(rows, split, start) if split[start] else start + 1
        if end - start > 1:
            edge = min(row[0].right for row in rows[start:end])
            spacing = median_high(gap_between(*pair) for pair in pairwise(rows[start:end]))
            while start > done and (
                _heads_columns(rows[start - 1], rows[start], edge)
                or _is_in_its_cell(rows[start - 1], rows[start], spacing)
            ):
                start -= 1
            while end < len(rows) and _is_in_its_cell(rows[end], rows[end - 1], spacing):
                end += 1
            if grid := _grid(rows[start:end]):
                yield Table(start, end, *_cells(grid, vocabulary))
            done = end
        start = end


def _is_staggered(row: Row, below: Row) -> bool:
    """Half a line apart and side by side, as a wrapped cell is with one that is centred on it."""
    if gap_between(row, below) >= 0 or any(p.is_formula or p.is_marker for p in (*row, *below)):
        return False
    return all(a.right < b.left or b.right < a.left for a, b in product(row, below))


def _is_in_its_cell(row: Row, inner: Row, spacing: float) -> bool:
    """A line at a table's edge lies in one column, and closer to it than its rows are set."""
    piece, gap = row[0], max(gap_between(row, inner), gap_between(inner, row))
    close = gap < min(MAX_WRAP_GAP * piece.size, spacing - LEVEL * piece.size)
    under = sum(other.left < piece.right and piece.left < other.right for other in inner)
    return close and len(row) == under == 1 and not piece.long


def _heads_columns(row: Row, below: Row, edge: float) -> bool:
    """A few words close above a table, to the right of its first column, such as "Year ended"."""
    first = row[0]
    close = gap_between(row, below) < MAX_WRAP_GAP * first.size
    return close and first.left > edge and not (first.long or first.wrapped or first.is_formula)


def _entries(row: Row) -> list[Entry]:
    entries: list[Entry] = []
    for piece in row:
        if entries and _belongs_to(entries[-1].pieces, piece):
            entries[-1].pieces.append(piece)
            entries[-1].right = max(entries[-1].right, piece.right)
        else:
            entries.append(Entry([piece], piece.left, piece.right))
    return entries


def _belongs_to(entry: list[Piece], piece: Piece) -> bool:
    # Accounts set the currency sign at the far left of its amount's cell.
    sign = len(entry) == 1 and is_currency_sign(entry[0].line.text)
    amount = sign and not piece.line.text[:1].isalpha()
    return amount or piece.left - entry[-1].right < MIN_GUTTER * piece.size


def _end_of_run(rows: list[Row], split: list[bool], start: int) -> int:
    end, widest = start + 1, rows[start]
    for index in range(start + 1, len(rows)):
        row = rows[index]
        gap = gap_between(rows[index - 1], row) / row[0].size
        if gap > MAX_ROW_GAP or index - end > MAX_LONE_ROWS:
            break
        if split[index]:
            end, widest = index + 1, max(widest, row, key=len)
            continue
        if row[0].size > HEADING_SIZE * max(piece.size for piece in widest):
            break
        under = sum(p.left < row[-1].right and p.right > row[0].left for p in widest)
        if under > 1 and row[-1].width > (widest[-1].right - widest[0].left) / 2:
            break
        if (
            index == end
            and gap < MAX_WRAP_GAP
            and (row[0].wrapped or row[0].left > widest[0].right)
        ):
            end += 1
    return end


def _grid(rows: list[Row]) -> list[list[Entry]] | None:
    grid = [_entries(row) for row in rows]
    count = _assign_columns(grid)
    grid = with_wrapped_lines([_one_entry_a_cell(entries) for entries in grid])
    split = [entries for entries in grid if len(entries) > 1]
    labelled = sum(entries[0].pieces[-1].line.is_label for entries in split)
    if len(split) < (MIN_ENTRIES if count == 2 else 2) or 2 * labelled > len(split):
        return None
    return grid if sum(map(len, grid)) >= MIN_FILLED * count * len(grid) else None


def _assign_columns(grid: list[list[Entry]]) -> int:
    """The fullest rows set the columns. An entry that touches several spans them."""
    columns: list[tuple[float, float]] = []

    def touched(entry: Entry) -> tuple[int, int]:
        first = bisect_left(columns, entry.left, key=lambda column: column[1])
        return first, bisect_right(columns, entry.right, key=lambda column: column[0])

    for entries in sorted(grid, key=len, reverse=True):
        for entry in entries:
            first, end = touched(entry)
            if first == end:
                columns.insert(first, (entry.left, entry.right))
            elif first + 1 == end:
                left, right = columns[first]
                columns[first] = min(left, entry.left), max(right, entry.right)
    ranges = Counter(touched(entry) for entries in grid for entry in entries)
    for entries in grid:
        rare = [2 * ranges[touched(entry)] < len(grid) for entry in entries]
        parts = (_parted(e, touched) if r else [e] for e, r in zip(entries, rare, strict=True))
        entries[:] = list(chain(*parts))
    users: list[set[int]] = [set() for _ in columns]
    for number, entries in enumerate(grid):
        for entry in entries:
            entry.first, end = touched(entry)
            entry.last = end - 1
            if entry.first == entry.last:
                users[entry.first].add(number)
    # A place where one row has an entry and most rows span it is no column of its own.
    spanned = Counter(at for row in grid for e in row for at in range(e.first, e.last))
    places, halves = [0], set(_halves(users))
    for at, (before, after) in enumerate(pairwise(users)):
        stray = min(len(before), len(after)) <= 1 and 2 * spanned[at] > len(grid)
        places.append(places[-1] + (at not in halves and not stray))
    for entries in grid:
        for entry in entries:
            entry.first, entry.last = places[entry.first], places[entry.last]
    return places[-1] + 1


def _halves(users: list[set[int]]) -> Iterator[int]:
    """The places that make one column with the next: one has its heading, the other its entries.

    A heading is set left of numbers that are set right, or centred over words that are set left.
    """
    kinds = "".join("H" if rows == {0} else "." if 0 in rows else "E" for rows in users)
    for pairs in re.finditer(r"(?<![EH])(?:EH)+(?![EH])|HE", kinds):
        yield from range(*pairs.span(), 2)


def _parted(entry: Entry, touched: Callable[[Entry], tuple[int, int]]) -> list[Entry]:
    """The cells of narrow columns can come as one line. Each goes back to its own column."""
    (piece, *others), (first, end) = entry.pieces, touched(entry)
    line = piece.line
    if others or end - first < 2 or line.text != " ".join(word.text for word in line.words):
        return [entry]
    scale = piece.width / max(width(line.box), TINY)
    parts: list[Entry] = []
    for word in line.words:
        box = word.box or line.box
        left = piece.left + (box[0] - line.box[0]) * scale
        alone = replace(line, text=word.text, words=(word,), box=box, scores=())
        own = Piece(alone, left, piece.top, left + width(box) * scale, piece.bottom)
        before = parts[-1].pieces[-1] if parts else None
        numbers = not _WORD.search(line.text)
        if before and not numbers and left - before.right < MIN_GUTTER * piece.size:
            parts[-1].pieces.append(own)
            parts[-1].right = own.right
        else:
            parts.append(Entry([own], own.left, own.right))
    fits = [touched(part) for part in parts] == [(at, at + 1) for at in range(first, end)]
    return parts if fits else [entry]


def _one_entry_a_cell(entries: list[Entry]) -> list[Entry]:
    kept = entries[:1]
    for entry in entries[1:]:
        if entry.first > kept[-1].last:
            kept.append(entry)
        elif entry.last > kept[-1].last:
            entry.first = kept[-1].last + 1
            kept.append(entry)
        else:
            kept[-1].pieces += entry.pieces
    return kept


def _cells(
    grid: list[list[Entry]], vocabulary: Vocabulary
) -> tuple[tuple[Cell, ...], tuple[Word, ...]]:
    count = max(entries[-1].last for entries in grid) + 1
    cells: list[Cell] = []
    words: list[Word] = []
    for row, entries in enumerate(grid):
        owners = {c: entry for entry in entries for c in range(entry.first, entry.last + 1)}
        for entry, columns in groupby(range(count), owners.get):
            if entry is None:
                cells += (Cell(row, column) for column in columns)
                continue
            lines = [piece.line for piece in entry.pieces]
            text, own = joined(lines, vocabulary)
            span = entry.last - entry.first + 1
            cells.append(Cell(row, entry.first, 1, span, text, union(line.box for line in lines)))
            words += own
    return tuple(cells), tuple(words)
