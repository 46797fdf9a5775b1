"""Finds rows of words that the model ran together, by the white that is printed between them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from ocrserve.boxes import grown, height, on_one_baseline, overlap_across, union, width
from ocrserve.document import Box
from ocrserve.judge.layout.columns import LEVEL
from ocrserve.judge.layout.pieces import MIN_ENTRIES
from ocrserve.judge.layout.wrapping import MAX_WRAP_GAP
from ocrserve.judge.passages import Passage, Printed, box_of, by_line
from ocrserve.judge.strips import Strips
from ocrserve.witness import Witness


class _Part(NamedTuple):
    """What a cell has of one printed line."""

    cell: Passage
    box: Box
    first: Printed


class RowGaps:
    def __init__(self, found: Mapping[Passage, Sequence[Printed]], witness: Witness) -> None:
        self._witness = witness
        self._rows: dict[int, list[_Part]] = defaultdict(list)
        self._widths: dict[int, float] = defaultdict(float)
        for cell, words in found.items():
            if cell.place.row_span == cell.place.column_span == 1:
                for run in by_line(words):
                    part, column = _Part(cell, box_of(run), run[0]), cell.place.column
                    self._rows[cell.place.row].append(part)
                    self._widths[column] = max(self._widths[column], width(part.box))

    def cells(self) -> list[Passage]:
        """Those that go on under white as high as that between the table's rows.

        Headings are set so too, as are the rows of some tables throughout, or between rules.
        """
        boxes = {row: union(part.box for part in parts) for row, parts in self._rows.items()}
        gaps = [boxes[row + 1][1] - box[3] for row, box in boxes.items() if row + 1 in boxes]
        if len(gaps) + 1 < MIN_ENTRIES:
            return []
        em = median(height(part.box) for parts in self._rows.values() for part in parts)
        usual = median(gaps)
        parted = {
            row: cells
            for row, parts in self._rows.items()
            if row and (cells := next(self._parted(parts, usual - LEVEL * em, em), None))
        }
        if not parted or 2 * len(parted) > len(boxes):
            return []
        level = Strips((o, o) for o in self._witness.rules if width(o) > height(o))

        def is_ruled(row: Box) -> bool:
            rules = level.level_with(grown(row, 0, max(usual, 0) + em / 2))
            return any(2 * overlap_across(rule, row) > width(row) for rule in rules)

        return [cell for row, cells in parted.items() if not is_ruled(boxes[row]) for cell in cells]

    def _parted(self, parts: list[_Part], least: float, em: float) -> Iterator[list[Passage]]:
        """For each white strip through the row, the cells on both sides, unless they may wrap."""
        parts = sorted(parts, key=lambda part: part.box[1])
        bottom = parts[0].box[3]
        for at, part in enumerate(parts[1:], 1):
            gap, bottom = part.box[1] - bottom, max(bottom, part.box[3])
            if gap <= max(least, -LEVEL * em):
                continue
            above, below = parts[:at], {each.cell: each for each in reversed(parts[at:])}
            both = dict.fromkeys(each.cell for each in above if each.cell in below)
            # An error or a share is set in brackets under its value.
            cells = [cell for cell in both if not below[cell].first.is_bracketed]
            ends_early = (self._would_fit(below[cell], above, em) for cell in cells)
            if len(cells) > 1 and (gap > MAX_WRAP_GAP * em or any(ends_early)):
                yield cells

    def _would_fit(self, part: _Part, above: list[_Part], em: float) -> bool:
        """Its first word, on the cell's line above."""
        own = [each.box for each in above if each.cell is part.cell]
        line = union(box for box in own if on_one_baseline(box, own[-1]))
        room = self._widths[part.cell.place.column] - width(line) - width(part.first.box)
        return room * self._witness.aspect > em
