"""Finds two printed columns that the model wrote as one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ocrserve.judge.passages import Passage, Printed

Cells = Mapping[Passage, Sequence[Printed]]


def cells_across_gutters(found: Cells) -> Iterator[Passage]:
    """Of each such column, the first cell that has print on both sides."""
    columns: dict[int, dict[Passage, Sequence[Printed]]] = defaultdict(dict)
    for cell, words in found.items():
        if cell.place.column_span == 1:
            columns[cell.place.column][cell] = words
    for column in columns.values():
        for gutter in _gutters(column):
            yield from _joined(column, gutter)[:1]


def _gutters(column: Cells) -> Iterator[float]:
    """The right edge of each strip of paper that no word crosses."""
    boxes = sorted(word.box for words in column.values() for word in words)
    reach = boxes[0][2]
    for left, _, right, _ in boxes:
        if left > reach:
            yield left
        reach = max(reach, right)


def _joined(column: Cells, gutter: float) -> list[Passage]:
    left, right = defaultdict(list), defaultdict(list)
    for cell, words in column.items():
        for word in words:
            (left if word.box[0] < gutter else right)[cell].append(word)
    across = [cell for cell in left if cell in right]
    parted = sum(_are_parted(left[cell], right[cell]) for cell in across)
    return across if min(len(left), len(right)) > 1 and 2 * parted > len(across) else []


def _are_parted(left: list[Printed], right: list[Printed]) -> bool:
    """Spaces can line up too, as in `629 241`, but they end no printed line."""
    return not right[0].is_bracketed and {w.line for w in left}.isdisjoint(w.line for w in right)
