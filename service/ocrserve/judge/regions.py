"""Where on the page each stretch of a reading is expected."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import groupby

from ocrserve.boxes import WHOLE_PAGE, area, grown, height, holds, union, width
from ocrserve.document import Box
from ocrserve.judge.finder import Finder
from ocrserve.judge.pairing import Baselines
from ocrserve.judge.passages import Passage, extent, key_of
from ocrserve.judge.strips import Strips
from ocrserve.similarity import letters
from ocrserve.witness import Line, Witness

BOX_MARGIN = 0.015
"""How far a model's box may miss, as a share of the image that it saw."""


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
    bounds: Box = WHOLE_PAGE
    """A row's table. A short text that is printed outside it is no cell, whatever it looks like."""
    is_copy: bool = False
    """Another block has the same text in the same place, so print elsewhere is not its own."""

    def distance(self, box: Box) -> Distance:
        if any(holds(own, box) for own in self.inside):
            return Distance.INSIDE
        return Distance.NEAR if any(holds(own, box) for own in self.near) else Distance.FAR


def with_margin(box: Box, witness: Witness) -> Box:
    return grown(box, BOX_MARGIN * width(witness.area), BOX_MARGIN * height(witness.area))


class Regions:
    def __init__(self, passages: Sequence[Passage], witness: Witness) -> None:
        self._passages, self._witness = passages, witness
        self.of: dict[Passage, ExpectedRegion] = {}
        self._claimed: list[Box] = []
        copies = set(_copies(passages))
        for _, group in groupby(passages, key=lambda passage: passage.block):
            own = list(group)
            near = tuple(with_margin(box, witness) for box in own[0].boxes) or (WHOLE_PAGE,)
            if own[0].cell is None:
                region = ExpectedRegion(*extent(own[0].tokens), own[0].boxes, near)
                self.of[own[0]] = replace(region, is_copy=True) if own[0] in copies else region
            else:
                rows = [list(row) for _, row in groupby(own, key=lambda cell: cell.place.row)]
                self.of.update(_rows(rows, *self._print_of(rows, union(near))))
        # Smaller regions come first: they say more of what belongs in them.
        boxed = ((union(region.near), region) for region in _merged(self.of.values()))
        self._strips = Strips(sorted(boxed, key=lambda pair: area(pair[0])))

    def around(self, box: Box, distance: Distance) -> list[ExpectedRegion]:
        return [region for region in self._strips.holding(box) if region.distance(box) is distance]

    def _print_of(self, rows: list[list[Passage]], table: Box) -> tuple[dict[int, Box], Box]:
        """Where each row is printed, and the table's box if that can be believed."""
        written = [[key_of(cell.tokens) for cell in row] for row in rows]
        if table == WHOLE_PAGE:
            return self._unclaimed_print(written), table
        found, merit = Baselines(self._lines.within(table)).pair(written)
        # The box is wrong if it misses by more than a row.
        if merit + 1 < len(rows):
            anywhere, its_merit = self._page.pair(written)
            if its_merit > merit + 1:
                return anywhere, WHOLE_PAGE
        return found, table

    def _unclaimed_print(self, written: list[list[str]]) -> dict[int, Box]:
        """Without boxes, a table leaves an earlier one its print, if it is printed again."""
        found, merit = self._page.pair(written)
        if any(map(self._is_claimed, found.values())):
            free = (line for line in self._possible_cells if not self._is_claimed(line.box))
            elsewhere, its_merit = Baselines(free).pair(written)
            found = elsewhere if its_merit + 1 > merit else found
        self._claimed += [union(found.values())] if found else []
        return found

    def _is_claimed(self, box: Box) -> bool:
        return any(holds(table, box) for table in self._claimed)

    @cached_property
    def _page(self) -> Baselines:
        return Baselines(self._possible_cells)

    @cached_property
    def _possible_cells(self) -> list[Line]:
        """Without the lines that are only in the reading's text, as a column beside a table is."""
        texts, cells = (
            Finder("".join(key_of(p.tokens) for p in self._passages if bool(p.cell) is is_cell))
            for is_cell in (False, True)
        )
        keys = ((line, letters(line.text)) for line in self._witness.lines)
        return [o for o, key in keys if not key or cells.places(key) or not texts.places(key)]

    @cached_property
    def _lines(self) -> Strips[Line]:
        return Strips((line.box, line) for line in self._witness.lines)


def _copies(passages: Iterable[Passage]) -> Iterator[Passage]:
    latest: dict[str, Passage] = {}
    for text in (passage for passage in passages if passage.boxes and not passage.cell):
        earlier = latest.get(key := key_of(text.tokens))
        if earlier and holds(earlier.boxes[0], text.boxes[0]):
            yield from (earlier, text)
        latest[key] = text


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


def _rows(
    rows: list[list[Passage]], found: dict[int, Box], table: Box
) -> Iterator[tuple[Passage, ExpectedRegion]]:
    """A row lies on its printed row, and may reach as far as those of its neighbours."""
    left, top, right, bottom = table
    if table == WHOLE_PAGE and found:  # No box to go by.
        first, last = found[min(found)], found[max(found)]
        top, bottom = first[1] - height(first), last[3] + height(last)
    bounds = (left, top, right, bottom)
    limits = [bottom] * (len(rows) + 1)
    for index in reversed(range(len(rows))):
        limits[index] = found[index][1] if index in found else limits[index + 1]
    for index, row in enumerate(rows):
        inside = ((left, found[index][1], right, found[index][3]),) if index in found else ()
        span = max(cell.cell.row_span for cell in row if cell.cell)
        reach = (left, top, right, max(top, limits[min(index + span, len(rows))]))
        tokens = [token for cell in row for token in cell.tokens]
        region = ExpectedRegion(*extent(tokens), inside, (reach, *inside), True, bounds)
        yield from ((cell, region) for cell in row)
        top = found[index][3] if index in found else top
