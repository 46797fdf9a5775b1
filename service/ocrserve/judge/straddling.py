"""Finds the cells that hold print of another row or column beside their own."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ocrserve.boxes import height, on_one_baseline, overlap_down
from ocrserve.document import Box
from ocrserve.judge.grid import Grid
from ocrserve.judge.layout.wrapping import MAX_WRAP_GAP
from ocrserve.judge.passages import Passage, Printed, box_of, by_line, key_of
from ocrserve.judge.strips import Strips
from ocrserve.similarity import is_value
from ocrserve.witness import Line


class _Part(NamedTuple):
    """What a cell has of one printed line."""

    box: Box
    is_value: bool
    line: Line


def _parts(words: Sequence[Printed]) -> list[_Part]:
    """Amounts that are printed close together come in one line, so each counts by itself."""
    are_values = all(is_value(word.key) for word in words)
    runs = ([word] for word in words) if are_values else by_line(words)
    return [_Part(box_of(run), is_value(key_of(run)), run[0].line) for run in runs]


class Straddling:
    def __init__(self, grid: Grid, found: Mapping[Passage, Sequence[Printed]]) -> None:
        self._grid = grid
        self._parts = {cell: _parts(words) for cell, words in found.items()}
        self._sharers = Counter(o for words in found.values() for o in {w.line for w in words})

    def cells(self) -> list[Passage]:
        several = (cell for cell, parts in self._parts.items() if len(parts) > 1)
        return [cell for cell in several if self._joins_columns(cell) or self._joins_rows(cell)]

    def _joins_columns(self, cell: Passage) -> bool:
        first = min(self._parts[cell], key=lambda part: part.box[2])
        last = max(self._parts[cell], key=lambda part: part.box[0])
        left, right = first.box, last.box
        if cell.place.column_span > 1 or left[2] >= right[0]:
            return False
        if first.line is not last.line and max(self._sharers[p.line] for p in (first, last)) > 1:
            return True  # It reaches across a gap, for words that run on from another cell.
        one, other = (self._grid.cell_at(cell.place.row, box) for box in (left, right))
        return one is not other

    def _joins_rows(self, cell: Passage) -> bool:
        """A heading or a wrapped label may run on into the empty cells under it. No other does."""
        box, own = self._grid.found[cell], self._rows.get(cell.place.row)
        homes = (
            self._grid.cell_at(row, box)
            for row in self._levels.level_with(box)
            if own and overlap_down(own, self._rows[row]) <= 0
            if on_one_baseline(self._rows[row], box)
        )
        are_values = all(part.is_value for part in self._parts[cell])
        boxes = [part.box for part in self._parts[cell]]
        wraps = all(-overlap_down(a, b) < MAX_WRAP_GAP * height(a) for a, b in pairwise(boxes))
        is_a_label = cell.place.column == 0 and wraps
        may_run_on = (cell.place.row == 0 or is_a_label) and not are_values
        return any(home and home is not cell and (home.tokens or not may_run_on) for home in homes)

    @cached_property
    def _rows(self) -> dict[int, Box]:
        """By their shortest cell, so that a tall one does not stretch its row over the next."""
        rows = defaultdict(list)
        for cell, box in self._grid.found.items():
            if cell.place.row_span == 1:
                rows[cell.place.row].append(box)
        return {row: min(boxes, key=height) for row, boxes in rows.items()}

    @cached_property
    def _levels(self) -> Strips[int]:
        return Strips((box, row) for row, box in self._rows.items())
