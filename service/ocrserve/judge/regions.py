"""Where on the page each stretch of a reading is expected."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import groupby

from ocrserve.boxes import WHOLE_PAGE, area, grown, height, holds, union, width
from ocrserve.document import Box
from ocrserve.judge.passages import Passage, key_of
from ocrserve.judge.rows import CHANCE_LIKENESS, pair_rows, printed_rows, with_wrapped
from ocrserve.witness import Witness

BOX_MARGIN = 0.015
"""How far a model's box may miss, as a share of the image that it saw."""
_STRIPS = 64


class Distance(IntEnum):
    INSIDE = 0
    NEAR = 1
    FAR = 2


@dataclass(frozen=True, eq=False)
class ExpectedRegion:
    """A block or a table's row, from `start` to `end` among the reading's keys."""

    start: int
    end: int
    inside: tuple[Box, ...]
    near: tuple[Box, ...]
    is_row: bool = False

    def distance(self, box: Box) -> Distance:
        if any(holds(own, box) for own in self.inside):
            return Distance.INSIDE
        return Distance.NEAR if any(holds(own, box) for own in self.near) else Distance.FAR


def with_margin(box: Box, witness: Witness) -> Box:
    return grown(box, BOX_MARGIN * width(witness.area), BOX_MARGIN * height(witness.area))


class Regions:
    def __init__(self, passages: Sequence[Passage], witness: Witness) -> None:
        self.of: dict[Passage, ExpectedRegion] = {}
        for _, group in groupby(passages, key=lambda passage: passage.block):
            own = list(group)
            near = tuple(with_margin(box, witness) for box in own[0].boxes) or (WHOLE_PAGE,)
            if own[0].cell is None:
                self.of[own[0]] = ExpectedRegion(*_extent(own), own[0].boxes, near)
            else:
                self.of.update(_rows(own, union(near), witness))
        # Indexed by height, so that looking round a line does not visit the whole page.
        self._strips: dict[int, list[ExpectedRegion]] = defaultdict(list)
        # Smaller regions come first: they say more of what belongs in them.
        for region in sorted(_merged(self.of.values()), key=lambda r: area(union(r.near))):
            _, top, _, bottom = union(region.near)
            for strip in range(int(top * _STRIPS), int(bottom * _STRIPS) + 1):
                self._strips[strip].append(region)

    def around(self, box: Box, distance: Distance) -> list[ExpectedRegion]:
        strip = self._strips[int((box[1] + box[3]) / 2 * _STRIPS)]
        return [region for region in strip if region.distance(box) is distance]


def _merged(regions: Iterable[ExpectedRegion]) -> list[ExpectedRegion]:
    """Blocks in a row that have the same box, or none, are searched as one."""
    merged: list[ExpectedRegion] = []
    for region in dict.fromkeys(regions):
        last = merged[-1] if merged else None
        if last and not region.is_row and (last.near, last.end) == (region.near, region.start):
            merged[-1] = replace(last, end=region.end)
        else:
            merged.append(region)
    return merged


def _extent(passages: Sequence[Passage]) -> tuple[int, int]:
    tokens = [token for passage in passages for token in passage.tokens]
    return (tokens[0].offset, tokens[-1].offset + len(tokens[-1].key)) if tokens else (0, 0)


def _rows(
    cells: list[Passage], table: Box, witness: Witness
) -> Iterator[tuple[Passage, ExpectedRegion]]:
    """A row lies on its printed row, and may reach as far as those of its neighbours."""
    rows = [list(row) for _, row in groupby(cells, key=lambda cell: cell.cell and cell.cell.row)]
    written = [[key_of(cell.tokens) for cell in row if cell.tokens] for row in rows]
    found, merit = _printed_boxes(written, table, witness)
    if table != WHOLE_PAGE:
        anywhere, its_merit = _printed_boxes(written, WHOLE_PAGE, witness)
        if its_merit > merit + 1 - CHANCE_LIKENESS:  # The box misses by more than a row.
            found, table = anywhere, WHOLE_PAGE
    left, top, right, bottom = table
    if table == WHOLE_PAGE and found:  # No box to go by.
        first, last = found[min(found)], found[max(found)]
        top, bottom = first[1] - height(first), last[3] + height(last)
    limits = [bottom] * (len(rows) + 1)
    for index in reversed(range(len(rows))):
        limits[index] = found[index][1] if index in found else limits[index + 1]
    for index, row in enumerate(rows):
        inside = ((left, found[index][1], right, found[index][3]),) if index in found else ()
        span = max(cell.cell.row_span for cell in row if cell.cell)
        reach = (left, top, right, max(top, limits[min(index + span, len(rows))]))
        region = ExpectedRegion(*_extent(row), inside, (reach, *inside), is_row=True)
        yield from ((cell, region) for cell in row)
        top = found[index][3] if index in found else top


def _printed_boxes(
    written: list[list[str]], within: Box, witness: Witness
) -> tuple[dict[int, Box], float]:
    printed = with_wrapped(printed_rows(line for line in witness.lines if holds(within, line.box)))
    pairs, merit = pair_rows(written, printed)
    return {row: union(line.box for line in printed[at]) for row, at in pairs.items()}, merit
