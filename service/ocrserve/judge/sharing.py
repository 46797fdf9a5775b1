"""Shares out the lines that a table lacks: to its cells, or to rows that the model left out."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from statistics import median

from ocrserve.boxes import centre, grown, height, overlap_across, overlap_down, union, width
from ocrserve.document import Box
from ocrserve.judge.grid import Grid
from ocrserve.judge.lost_rows import LostRow
from ocrserve.judge.passages import Passage
from ocrserve.judge.rows import printed_rows, reaches_into
from ocrserve.judge.strips import Strips
from ocrserve.witness import Line

SECTIONS = 3
"""Rules may part a table's headings, its body and its total, and none of the body's rows."""

Homes = list[tuple[Line, Passage | None]]
_Taken = tuple[Box, int | LostRow]


class Sharing:
    def __init__(self, grid: Grid, lines: Sequence[Line], rules: Strips[Box]) -> None:
        self._grid, self._lines = grid, lines
        near = rules.level_with(union([grid.box, *(line.box for line in lines)])) if lines else ()
        level = (rule for rule in near if width(rule) > height(rule))
        across = (r for r in level if sum(overlap_across(r, o) > 0 for o in grid.columns) > 1)
        self._rules = sorted(centre(rule)[1] for rule in across)
        self._bands = {self._band(box) for box in grid.rows.values()}
        self._is_ruled = len(self._bands) == len(grid.rows) > SECTIONS

    def share_out(self, differing: Container[Passage]) -> tuple[Homes, list[LostRow]]:
        """`differing` are the cells with text that was not found on the page."""
        grid = self._grid
        cells: Homes = []
        lost: dict[Box, LostRow] = {}
        wrapped: list[Line] = []
        last: Box = (0, 0, 0, 0)
        filled: set[int] = set()
        row_gap, unfound = self._row_gap(), [row for row in grid.written if row not in grid.rows]
        for printed in printed_rows(self._lines):
            box = union(line.box for line in printed)
            above, below = grid.rows_around(box)
            between = unfound[bisect_right(unfound, above) : bisect_left(unfound, below)]
            if (row := self._written_row(printed, between, differing)) is not None:
                if row in between:
                    del unfound[bisect_left(unfound, row)]
                cells += [(line, grid.cell_at(row, line.box)) for line in printed]
                continue
            goes_on = bool(lost) and self._band(last) == self._band(box)
            goes_on &= self._is_ruled or -2 * overlap_down(last, box) < row_gap
            amounts = (
                o for o in printed if grid.is_an_amount(o) or self._parts_amounts(o, above, below)
            )
            # One that is centred on a wrapped label finds its cell still empty.
            cannot_wrap = any(not goes_on or grid.column_at(o.box) in filled for o in amounts)
            starts_a_row = cannot_wrap or (self._is_wide(printed) and not goes_on)
            if starts_a_row and not any(reaches_into(line.box, last) for line in printed):
                lost[box], last = LostRow(above + 1, list(printed)), box
                filled = grid.columns_of(printed)
            else:
                wrapped += printed
                if goes_on:
                    last, filled = union([last, box]), filled | grid.columns_of(printed)
        cells += self._share_wrapped(self._without_ruled_off(wrapped, lost), lost)
        for lost_row in lost.values():
            self._give_columns(lost_row)
        return cells, sorted(lost.values(), key=lambda row: (row.before, row.lines[0].box[1]))

    def _written_row(
        self, printed: list[Line], unfound: list[int], differing: Container[Passage]
    ) -> int | None:
        """The one on their baseline, one whose print was not found here, or one that lacks text."""
        grid, box = self._grid, union(line.box for line in printed)
        lacking = (
            row
            for row in grid.rows_around(box)
            if all(grid.cell_at(row, line.box) in differing for line in printed)
        )
        candidates = (grid.row_at(box), *unfound[:1], *lacking)
        return next((row for row in candidates if row is not None), None)

    def _without_ruled_off(self, lines: Iterable[Line], lost: dict[Box, LostRow]) -> list[Line]:
        """A line that rules part from every row starts a row of its own."""
        bands, others = {*self._bands, *map(self._band, lost)}, []
        for line in lines:
            if (band := self._band(line.box)) in bands or not self._rules:
                others.append(line)
            else:
                lost[line.box] = LostRow(self._grid.rows_around(line.box)[0] + 1, [line])
                bands.add(band)
        return others

    def _band(self, box: Box) -> int:
        """How many rules are above it. An underline is none, as it keeps to one column."""
        return bisect_left(self._rules, centre(box)[1])

    def _is_wide(self, printed: list[Line]) -> bool:
        columns = self._grid.columns_of(self._grid.with_signs(printed))
        return 0 in columns or 2 * len(columns) > self._grid.width

    def _parts_amounts(self, line: Line, above: int, below: int) -> bool:
        """As a subheading does. It has only numbers or signs to join, above and below."""
        beside = (self._grid.cell_at(row, line.box) for row in (above, below) if row >= 0)
        return all(cell and cell.text and not any(map(str.isalpha, cell.text)) for cell in beside)

    def _row_gap(self) -> float:
        """The usual one, where nothing is lost. A cell's lines lie closer, unless set solid."""
        rows = self._grid.rows
        widened = {self._grid.rows_around(line.box) for line in self._lines}
        pairs = (pair for pair in pairwise(rows) if pair not in widened)
        return median([-overlap_down(rows[a], rows[b]) for a, b in pairs] or [0])

    def _share_wrapped(self, lines: Iterable[Line], lost: dict[Box, LostRow]) -> Homes:
        """Each joins the row above or below: one with no rule between, a lost one, the nearer."""
        cells = []
        taken: list[_Taken] = [*((box, row) for row, box in self._grid.rows.items()), *lost.items()]

        def middle(each: _Taken) -> float:
            return centre(each[0])[1]

        def nearest(line: Line) -> tuple[float, int | LostRow]:
            def rank(each: _Taken) -> tuple[bool, bool, float]:
                is_ruled_off = self._band(each[0]) != self._band(line.box)
                return is_ruled_off, isinstance(each[1], int), -overlap_down(each[0], line.box)

            at = bisect_left(taken, centre(line.box)[1], key=middle)
            box, row = min(taken[max(at - 1, 0) : at + 1], key=rank, default=(line.box, 0))
            return -overlap_down(box, line.box), row

        taken.sort(key=middle)
        for line in sorted(lines, key=lambda line: nearest(line)[0]):
            row = nearest(line)[1]
            insort(taken, (line.box, row), key=middle)
            if isinstance(row, LostRow):
                row.lines.append(line)
            else:
                cells.append((line, self._grid.cell_at(row, line.box)))
        return cells

    def _give_columns(self, row: LostRow) -> None:
        """To its lines, and to the signs that are printed among them."""
        grid, own = self._grid, union(line.box for line in row.lines)
        left, _, right, _ = grown(union([grid.box, own]), height(row.lines[0].box), 0)
        row.lines += grid.signs.within((left, own[1], right, own[3]))
        ordered = (line for printed in printed_rows(row.lines) for line in printed)
        row.lines = [part for line in ordered for part in grid.by_column(line)]
        row.columns = [grid.first_column(line.box) for line in row.lines]
