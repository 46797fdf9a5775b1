"""Finds printed rows that the model ran together, although each word is in its right column."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from ocrserve.judge.passages import Passage, Printed, by_line, key_of
from ocrserve.judge.rows import printed_rows
from ocrserve.witness import Line

Row = list[tuple[Passage, list[Printed]]]
"""Each cell's print on one baseline, from the left."""


def merged_cells(found: Mapping[Passage, Sequence[Printed]]) -> list[Passage]:
    """Those that hold or label amounts on more rows than they span. Amounts do not wrap."""
    parts: dict[Line, Row] = defaultdict(list)
    for cell, words in found.items():
        for run in by_line(words):
            parts[run[0].line].append((cell, run))
    rows = [[part for line in row for part in parts[line]] for row in printed_rows(parts)]
    labels = Counter(filter(None, map(_label, rows)))
    amounts = Counter(cell for row in rows for cell in _amounts(row))
    return [cell for cell, count in (labels | amounts).items() if count > cell.place.row_span]


def _is_an_amount(cell: Passage, words: list[Printed]) -> bool:
    """A number among a cell's words, such as a heading's year, is none."""
    return key_of(words).isdigit() and not words[0].is_bracketed and cell.is_a_value


def _label(row: Row) -> Passage | None:
    """The cell before the row's first number, if that is an amount."""
    for (before, _), (cell, words) in pairwise(row):
        if key_of(words).isdigit():
            return before if _is_an_amount(cell, words) else None
    return None


def _amounts(row: Row) -> list[Passage]:
    """One that has the baseline to itself may be part of a list in its cell."""
    cells = {cell: _is_an_amount(cell, words) for cell, words in row}
    return [cell for cell, is_an_amount in cells.items() if is_an_amount and len(cells) > 1]
