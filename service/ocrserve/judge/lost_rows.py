"""A printed row that the model left out, and whether its cells could be told apart."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ocrserve.boxes import on_one_baseline
from ocrserve.similarity import is_value, letters
from ocrserve.witness import Line


@dataclass(eq=False)
class LostRow:
    before: int
    """The row above which it belongs."""
    lines: list[Line]
    columns: list[int] = field(default_factory=list)
    """Of each line."""


def doubtful_rows(rows: Sequence[LostRow], full: Collection[int]) -> Iterator[LostRow]:
    """`full` are the columns in which the model left no cell empty."""
    lost_together = Counter(row.before for row in rows)
    for row in rows:
        if _is_crammed(row) or (lost_together[row.before] > 1 and _may_be_wrapped(row, full)):
            yield row


def _is_crammed(row: LostRow) -> bool:
    """Two texts share a cell, as they do under columns in which no other row has text."""
    return any(
        column == beside
        and on_one_baseline(one.box, other.box)
        and all(letters(line.text) for line in (one, other))
        for (column, one), (beside, other) in pairwise(zip(row.columns, row.lines, strict=True))
    )


def _may_be_wrapped(row: LostRow, full: Collection[int]) -> bool:
    """Words that leave such a column empty may be the rest of the lost cells above or below."""
    has_amount = any(is_value(letters(line.text)) for line in row.lines)
    return not has_amount and not set(row.columns).issuperset(full)
