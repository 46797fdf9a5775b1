"""Finds two printed columns that the model wrote as one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ocrserve.judge.kinds import SHORTEST_WORD
from ocrserve.judge.layout.pieces import MARKER
from ocrserve.judge.passages import Passage, Printed, key_of, printed_text
from ocrserve.judge.placing import weight
from ocrserve.similarity import is_value
from ocrserve.witness import Line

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
    left: dict[Passage, list[Printed]] = defaultdict(list)
    right: dict[Passage, list[Printed]] = defaultdict(list)
    for cell, words in column.items():
        for word in words:
            (left if word.box[0] < gutter else right)[cell].append(word)
    across = [cell for cell in left if cell in right and not _is_one_value(left[cell], right[cell])]
    # Spaces can line up too, as in `629 241`, but they end no printed line.
    parted = sum(_lines(left[cell]).isdisjoint(_lines(right[cell])) for cell in across)
    return across if min(len(left), len(right)) > 1 and 2 * parted > len(across) else []


def _lines(words: list[Printed]) -> set[Line]:
    return {word.line for word in words}


def _is_one_value(left: list[Printed], right: list[Printed]) -> bool:
    """A cell may set its unit, its error or its item's number apart from the rest."""
    unit, amount = sorted((key_of(left), key_of(right)), key=is_value)
    has_unit = is_value(amount) and unit.isalpha() and weight(unit) < SHORTEST_WORD
    return has_unit or right[0].is_bracketed or bool(MARKER.fullmatch(printed_text(left)))
