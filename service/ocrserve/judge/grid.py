"""A table's rows and columns as they are printed, learnt from the cells that were found."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from statistics import median

from ocrserve.boxes import (
    centre,
    grown,
    height,
    holds,
    on_one_baseline,
    overlap_across,
    overlap_down,
    union,
    width,
)
from ocrserve.document import Box, Cell
from ocrserve.judge.columns import printed_columns
from ocrserve.judge.kinds import is_one_letter
from ocrserve.judge.lost_rows import LostRow, anchors
from ocrserve.judge.passages import Passage, key_of, printed_words
from ocrserve.judge.regions import Regions
from ocrserve.judge.rows import printed_rows, reaches_into, sticks_out_of
from ocrserve.judge.strips import Strips
from ocrserve.similarity import is_value, letters
from ocrserve.witness import Line, part_of

ROW_GAP = 2.5
"""In line heights: the widest gap after which a printed row still continues a table."""


def stretches(lines: Sequence[Line]) -> Strips[list[Line]]:
    """The lines, parted where no table could go on. Each part has the box from which one could."""
    parts: list[tuple[Box, list[Line]]] = []
    for line in sorted(lines, key=lambda line: line.box[1]):
        reach = grown(line.box, 0, ROW_GAP * height(line.box))
        if parts and overlap_down(parts[-1][0], reach) >= 0:
            parts[-1] = union([parts[-1][0], reach]), parts[-1][1]
            parts[-1][1].append(line)
        else:
            parts.append((reach, [line]))
    return Strips(parts)


def _is_close(box: Box, other: Box) -> bool:
    return -2 * overlap_down(box, other) < height(box)


def _is_entry(key: str) -> bool:
    """A number, or a letter such as the X in a form."""
    return key.isdigit() or is_one_letter(key)


def _typical(boxes: Sequence[Box]) -> Box:
    left, top, right, bottom = map(median, zip(*boxes, strict=True))
    return left, top, right, bottom


class Grid:
    def __init__(
        self,
        cells: Sequence[Passage],
        found: Mapping[Passage, Box],
        regions: Regions,
        signs: Strips[Line],
    ) -> None:
        """`found` has the printed place of each cell that has one; at least one has.

        `signs` are the lines without letters, such as a tick or a unit, which are never aligned
        but belong to their row.
        """
        self.block, self.cells, self._signs = cells[0].block, cells, signs
        self.found = {cell: found[cell] for cell in cells if cell in found}
        self.box = union(self.found.values())
        self._at = {
            (row, column): passage
            for passage, cell in zip(cells, (each.place for each in cells), strict=True)
            for row in range(cell.row, cell.row + cell.row_span)
            for column in range(cell.column, cell.column + cell.column_span)
        }
        self._written = sorted({cell.place.row for cell in cells if cell.tokens})
        self._width = max(column for _, column in self._at) + 1
        printed_column = printed_columns(self.found, self._width)
        rows, columns = defaultdict(list), defaultdict(list)
        for cell, box in self.found.items():
            if cell in printed_column:
                columns[printed_column[cell]].append(box)
            region = regions.of[cell]
            on_its_row = any(
                own[1] <= centre(box)[1] <= own[3] for own in region.inside or region.near
            )
            if cell.place.row_span == 1 and on_its_row:
                rows[cell.place.row].append(box)
        self._rows = {row: union(boxes) for row, boxes in sorted(rows.items())}
        self._numbers = list(self._rows)
        self._level = Strips((box, row) for row, box in self._rows.items())
        self._columns = {column: union(boxes) for column, boxes in columns.items()}
        self._cores = {column: _typical(boxes) for column, boxes in columns.items()}
        self.misplaced = [
            cell
            for cell in self.found
            if printed_column.get(cell, cell.place.column) != cell.place.column
            or self._is_in_another_row(cell)
        ]

    def _is_in_another_row(self, passage: Passage) -> bool:
        """A label is often centred on the rows that it heads, but never past the next label.

        One that is written with no values beside it heads none that are printed on its baseline.
        """
        box, cell = self.found[passage], passage.place
        own = self._rows.get(cell.row)
        if (own and on_one_baseline(own, box)) or (row := self._row_reached(cell, box)) is None:
            return False
        passed = range(row, cell.row) or range(cell.row + cell.row_span, row + 1)
        others = filter(None, (self._at.get((each, cell.column)) for each in passed))
        if any(other.tokens for other in others) and not (own and overlap_down(own, box) > 0):
            return True
        if not passed or sticks_out_of(box, self._rows[row]):
            return False
        return row < cell.row or not own or is_value(key_of(passage.tokens))

    def _row_reached(self, cell: Cell, box: Box) -> int | None:
        """The row on which the cell is printed, or else the last that lies on the way there."""
        if (row := self.row_at(box)) is not None:
            return row
        above, below = self._rows_around(box)
        return below if below < cell.row else above if above > cell.row else None

    def _rows_around(self, box: Box) -> tuple[int, int]:
        """The nearest that were found. Beyond the first or the last, a number that no row has."""
        numbers = self._numbers
        at = bisect_left(numbers, box[1], key=lambda row: self._rows[row][1])
        return numbers[at - 1] if at else -1, numbers[at] if at < len(numbers) else len(self._at)

    def lies_in(self, box: Box) -> bool:
        return 2 * sum(holds(box, own) for own in self.found.values()) > len(self.found)

    def could_hold(self, row: Sequence[Line]) -> bool:
        """The lines stand apart in several of its columns, and none runs on as a note does."""
        under = [line for line in row if overlap_across(self.box, line.box) > 0]
        is_a_note = any(self._is_running_text([line]) for line in under)
        return len({self.column_at(line.box) for line in under}) > 1 and not is_a_note

    def column_at(self, box: Box) -> int:
        if not self._columns:
            return 0
        # One heading can stretch its column over others, so the typical cell counts first.
        fits = {
            n: (overlap_across(self._cores[n], box) > 0, overlap_across(own, box), -width(own))
            for n, own in self._columns.items()
        }
        column = max(fits, key=fits.__getitem__)
        if overlap_across(self._columns[column], box) > 0:
            return column
        beside = column + (1 if box[0] > self._columns[column][0] else -1)
        return beside if 0 <= beside < self._width and beside not in self._columns else column

    def row_at(self, box: Box) -> int | None:
        level = self._level.level_with(box)
        row = max(level, key=lambda row: overlap_down(self._rows[row], box), default=None)
        return row if row is not None and on_one_baseline(self._rows[row], box) else None

    def cell_at(self, row: int | None, box: Box) -> Passage | None:
        return None if row is None else self._at.get((row, self.column_at(box)))

    def beside(self, passage: Passage) -> tuple[str, str]:
        """The texts of the cells before and after it."""
        cell = passage.place
        places = (cell.row, cell.column - 1), (cell.row, cell.column + cell.column_span)
        before, after = (self._at[at].text if at in self._at else "" for at in places)
        return before, after

    @property
    def columns(self) -> Iterable[Box]:
        return self._columns.values()

    def place_of(self, passage: Passage) -> Box | None:
        """Where a cell's row and column cross, if both were found."""
        row, column = self._rows.get(passage.place.row), self._columns.get(passage.place.column)
        return (column[0], row[1], column[2], row[3]) if row and column else None

    def signs_in(self, passage: Passage) -> list[Line] | None:
        place = self.place_of(passage)
        return None if place is None else self._signs.within(place)

    def lines_within(self, lines: Sequence[Line], own: Sequence[Box]) -> list[Line]:
        """Those in the table or its box, and the printed rows that continue it up or down."""
        whole = union([self.box, *own])
        rows = printed_rows(lines)
        inside: list[Line] = []
        for row in rows:
            boxed = [line for line in row if holds(whole, line.box)]
            inside += () if self._is_apart(boxed) else boxed
        inside += self._lost_columns([line for line in lines if not holds(whole, line.box)])
        below = [row for row in rows if centre(row[0].box)[1] > whole[3]]
        above = [row for row in reversed(rows) if centre(row[0].box)[1] < whole[1]]
        for side in (below, above):
            reach = union([self.box, *(line.box for line in inside)])
            waiting: list[Line] = []
            for row in side:
                under = [line for line in row if self._is_within_reach(line.box, whole)]
                box = union([line.box for line in under] or [reach])
                # A tall cell's lines bridge the gap to its row. A heading or a list does not.
                tall = (line.box for line in waiting if self.column_at(line.box))
                if under and -overlap_down(union([reach, *tall]), box) > ROW_GAP * height(box):
                    break
                if self._is_running_text(under):
                    break
                # A line by itself belongs if a row follows, or if it is close, as wrapped ones are.
                waiting += under
                cells = under and self._with_signs(under)
                # A note that ends in a number, as "Source: Eurostat, 2006" does, seems to be two.
                if len(self._columns_of(cells)) > (1 if cells[1:] else 2):
                    inside, waiting, reach = inside + waiting, [], union([reach, box])
                elif under and len(waiting) == len(under) and inside and _is_close(box, reach):
                    inside, waiting, reach = inside + under, [], union([reach, box])
        return list(dict.fromkeys(inside))

    def _is_apart(self, row: list[Line]) -> bool:
        """A table's box can take in a line of text beyond its first or its last row."""
        ends_found = self._written[0] in self._rows and self._written[-1] in self._rows
        outside = not any(holds(self.box, line.box) for line in row)
        return ends_found and outside and self._is_running_text(row)

    def _is_running_text(self, row: list[Line]) -> bool:
        """It crosses the columns, and is no label that spans them on the way to its value."""
        lines = [line for line in row if line.trusted]
        return not any(is_value(letters(line.text)) for line in lines) and any(
            sum(overlap_across(column, line.box) > 0 for column in self._columns.values()) > 1
            for line in lines
        )

    def _lost_columns(self, lines: list[Line]) -> list[Line]:
        """The print beside the table, if most rows have a value there."""
        beside = {line: row for line in lines if (row := self.row_at(line.box)) is not None}
        rows = {row for line, row in beside.items() if is_value(letters(line.text))}
        return list(beside) if len(rows) > 1 and 2 * len(rows) >= len(self._rows) else []

    def _is_within_reach(self, box: Box, table: Box) -> bool:
        """A column in which nothing was found may lie beside all that was."""
        return overlap_across(table, box) > 0 or self.column_at(box) not in self._columns

    def share_out(
        self, lines: Sequence[Line], differing: set[Passage]
    ) -> tuple[list[tuple[Line, Passage | None]], list[LostRow]]:
        """The cell of each of these lines that the reading lacks, and the rows that it lacks.

        `differing` are the cells with text that was not found on the page.
        """
        cells: list[tuple[Line, Passage | None]] = []
        lost: dict[Box, LostRow] = {}
        wrapped: list[list[Line]] = []
        last: Box = (0, 0, 0, 0)
        row_gap = self._row_gap(lines)
        unfound = [row for row in self._written if row not in self._rows]
        for printed in printed_rows(lines):
            box = union(line.box for line in printed)
            above, below = self._rows_around(box)
            between = unfound[bisect_right(unfound, above) : bisect_left(unfound, below)]
            candidates = (
                self.row_at(box),
                *between[:1],
                *(
                    row
                    for row in (above, below)
                    if all(self.cell_at(row, line.box) in differing for line in printed)
                ),
            )
            row = next((row for row in candidates if row is not None), None)
            columns = self._columns_of(self._with_signs(printed))
            is_wide = 0 in columns or 2 * len(columns) > self._width
            goes_on = bool(lost) and -2 * overlap_down(last, box) < row_gap
            cannot_wrap = any(
                self.is_an_amount(o) or self._parts_amounts(o, above, below) for o in printed
            )
            starts_a_row = cannot_wrap or (is_wide and not goes_on)
            if row is not None:
                if row in between:
                    del unfound[bisect_left(unfound, row)]
                cells += [(line, self.cell_at(row, line.box)) for line in printed]
            elif starts_a_row and not any(reaches_into(line.box, last) for line in printed):
                lost[box], last = LostRow(above + 1, list(printed)), box
            else:
                wrapped.append(printed)
                last = union([last, box]) if goes_on else last
        cells += self._share_wrapped([line for printed in wrapped for line in printed], lost)
        for (_, top, _, bottom), lost_row in lost.items():
            left, _, right, _ = union([self.box, *(line.box for line in lost_row.lines)])
            lost_row.lines += self._signs.within(grown((left, top, right, bottom), bottom - top, 0))
            ordered = (line for printed in printed_rows(lost_row.lines) for line in printed)
            lost_row.lines = [part for line in ordered for part in self._by_column(line)]
            lost_row.columns = [self._first_column(box) for box in anchors(lost_row.lines)]
        return cells, list(lost.values())

    def is_an_amount(self, line: Line) -> bool:
        """A number or a cross in a column of such, which do not wrap."""
        return _is_entry(letters(line.text)) and self._numbers_lead[self.column_at(line.box)] > 0

    def _parts_amounts(self, line: Line, above: int, below: int) -> bool:
        """As a subheading does. It has only numbers or signs to join, above and below."""
        beside = (self.cell_at(row, line.box) for row in (above, below) if row >= 0)
        return all(cell and cell.text and not any(map(str.isalpha, cell.text)) for cell in beside)

    def _row_gap(self, lost: Iterable[Line]) -> float:
        """The usual one, where nothing is lost. A cell's lines lie closer, unless set solid."""
        widened = {self._rows_around(line.box) for line in lost}
        pairs = (pair for pair in pairwise(self._rows) if pair not in widened)
        return median([-overlap_down(self._rows[a], self._rows[b]) for a, b in pairs] or [0])

    @cached_property
    def _numbers_lead(self) -> Counter[int]:
        """By how many cells each column's numbers outnumber its other texts."""
        lead: Counter[int] = Counter()
        for cell in self.found:
            lead[cell.place.column] += 1 if _is_entry(key_of(cell.tokens)) else -1
        return lead

    def _first_column(self, box: Box) -> int:
        """A label that spans several columns belongs to the first."""
        spanned = (n for n, o in self._columns.items() if 2 * overlap_across(o, box) > width(o))
        return min([self.column_at(box), *spanned])

    def _share_wrapped(
        self, lines: list[Line], lost: dict[Box, LostRow]
    ) -> list[tuple[Line, Passage | None]]:
        """Each line joins the row above or below it: one that was lost too, or else the nearer."""
        cells = []
        taken: list[tuple[Box, int | LostRow]] = [
            *((box, row) for row, box in self._rows.items()),
            *lost.items(),
        ]

        def middle(each: tuple[Box, int | LostRow]) -> float:
            return centre(each[0])[1]

        def nearest(line: Line) -> tuple[float, int | LostRow]:
            at = bisect_left(taken, centre(line.box)[1], key=middle)
            beside = taken[max(at - 1, 0) : at + 1]
            gaps = ((-overlap_down(box, line.box), row) for box, row in beside)
            return min(gaps, key=lambda g: (isinstance(g[1], int), g[0]), default=(0, 0))

        taken.sort(key=middle)
        for line in sorted(lines, key=lambda line: nearest(line)[0]):
            row = nearest(line)[1]
            insort(taken, (line.box, row), key=middle)
            if isinstance(row, LostRow):
                row.lines.append(line)
            else:
                cells.append((line, self.cell_at(row, line.box)))
        return cells

    def _with_signs(self, row: list[Line]) -> list[Line]:
        """The row, and the signs to its right that the table prints elsewhere too."""
        _, top, right, bottom = union(line.box for line in row)
        beside = self._signs.within((right, top, self.box[2], bottom))
        return row + [line for line in beside if line.text in self._own_signs]

    @cached_property
    def _own_signs(self) -> set[str]:
        return {line.text for line in self._signs.within(self.box)}

    def _columns_of(self, row: list[Line]) -> set[int]:
        return {self.column_at(part.box) for line in row for part in self._by_column(line)}

    def _by_column(self, line: Line) -> list[Line]:
        """A value that is printed close to the cell beside it comes in one line with that."""
        starts = [
            word.index
            for before, word in pairwise(printed_words(line))
            if is_value(word.key) or is_value(before.key)
            if self.column_at(word.box) != self.column_at(before.box)
        ]
        spans = pairwise([0, *starts, len(line.words)])
        return [part_of(line, range(*span)) for span in spans] if starts else [line]
