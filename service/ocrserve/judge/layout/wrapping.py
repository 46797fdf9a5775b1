"""Joins the printed rows of an unruled table that are the lines of one row of cells."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from ocrserve.judge.layout.columns import LEVEL
from ocrserve.judge.layout.pieces import Piece, body_size, gap_between, rows_of
from ocrserve.similarity import is_value, letters

MAX_WRAP_GAP = 0.7
"""Between the lines of one cell."""


@dataclass
class Entry:
    pieces: list[Piece]
    left: float
    right: float
    first: int = 0
    last: int = 0
    """The first and the last of its columns."""


Grid = list[list[Entry]]


def with_wrapped_lines(grid: Grid) -> Grid:
    printed = [[piece for entry in entries for piece in entry.pieces] for entries in grid]
    em = body_size(list(chain(*printed)))
    gaps = [gap_between(above, below) / em for above, below in pairwise(printed)]
    return _by_wording(list(_by_spacing(grid, [math.inf, *gaps, math.inf])))


def _by_spacing(grid: Grid, gaps: list[float]) -> Iterator[list[Entry]]:
    """A row's lines lie closer to each other than to the next row. `gaps` has the outer two too."""
    if len(grid) == 1:
        yield from grid
        return
    widest, outer = max(gaps[1:-1]), min(gaps[0], gaps[-1])
    is_set_off = widest < MAX_WRAP_GAP and widest + LEVEL < outer < math.inf
    if is_set_off and (row := _as_one_row(grid)):
        yield row
        return
    cuts = [at for at, gap in enumerate(gaps) if gap > widest - LEVEL / 2 or not at % len(grid)]
    for start, end in pairwise(cuts):
        yield from _by_spacing(grid[start:end], gaps[start : end + 1])


def _as_one_row(grid: Grid) -> list[Entry] | None:
    """None for rows that are only set as a group. A wrapped row has some shorter cell."""
    stacks: dict[tuple[int, int], list[Entry]] = defaultdict(list)
    for entry in chain(*grid):
        stacks[entry.first, entry.last].append(entry)
    spans = sorted(stacks)
    if any(last >= first for (_, last), (first, _) in pairwise(spans)):
        return None
    if min(map(len, stacks.values())) == len(grid) or not all(map(_may_wrap, stacks.values())):
        return None
    return [_stacked(stacks[span]) for span in spans]


def _may_wrap(stack: list[Entry]) -> bool:
    """Amounts do not."""
    width = max(entry.right - entry.left for entry in stack)
    wraps = (_wraps(above, below, width) for above, below in pairwise(stack))
    return sum(map(_is_an_amount, stack)) < 2 and all(wraps)


def _wraps(above: Entry, below: Entry, width: float) -> bool:
    """It is full, and in line with the next, as a heading over several columns is not."""
    left, right, first = below.left - above.left, below.right - above.right, below.pieces[0]
    aligned = min(abs(left), abs(right), abs(left + right) / 2) < first.size
    is_full = not first.would_fit(width - (above.right - above.left))
    return aligned and is_full and not above.pieces[0].line.turn


def _is_an_amount(entry: Entry) -> bool:
    return is_value(letters("".join(piece.line.text for piece in entry.pieces)))


def _stacked(entries: list[Entry]) -> Entry:
    lines = rows_of(piece for entry in entries for piece in entry.pieces)
    return replace(entries[0], pieces=list(chain(*lines)))


def _by_wording(grid: Grid) -> Grid:
    """A row that only continues some cells of the row above becomes part of it."""
    kept = grid[:1]
    for entries in grid[1:]:
        above = {entry.first: entry for entry in kept[-1]}
        fewer = len(entries) < len(above) or all(entry.pieces[0].wrapped for entry in entries)
        if fewer and all(_continues(above.get(entry.first), entry) for entry in entries):
            for entry in entries:
                above[entry.first].pieces += entry.pieces
        else:
            kept.append(entries)
    return kept


def _continues(above: Entry | None, entry: Entry) -> bool:
    piece = entry.pieces[0]
    if above is None or piece.top - above.pieces[-1].bottom > MAX_WRAP_GAP * piece.size:
        return False
    start = piece.line.text[:1]
    aligned = abs(entry.left - above.left) < piece.size
    return piece.wrapped or start.islower() or (entry.first > 0 and start.isalpha() and aligned)
