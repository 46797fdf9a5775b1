"""A table's rows and columns as they are printed, learnt from the cells that were found."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ocrserve.boxes import (
    centre,
    height,
    holds,
    on_one_baseline,
    overlap_across,
    overlap_down,
    union,
)
from ocrserve.document import Box, Cell
from ocrserve.judge.passages import Passage, key_of
from ocrserve.judge.regions import Distance, Regions
from ocrserve.judge.rows import printed_rows
from ocrserve.witness import Line

ROW_GAP = 2.5
"""In line heights: the widest gap after which a printed row still continues a table."""


@dataclass
class LostRow:
    block: int
    before: int
    """The row above which it belongs."""
    lines: dict[int, list[Line]] = field(default_factory=dict)
    """By column."""


def _cell(passage: Passage) -> Cell:
    assert passage.cell is not None
    return passage.cell


def is_value(key: str) -> bool:
    return 2 * sum(map(str.isdigit, key)) >= len(key) > 0


class Grid:
    def __init__(
        self, cells: Sequence[Passage], found: Mapping[Passage, Box], regions: Regions
    ) -> None:
        """`found` has the printed place of each cell that has one; at least one has."""
        self.block = cells[0].block
        self.found = {cell: found[cell] for cell in cells if cell in found}
        self.box = union(self.found.values())
        self._at = {
            (row, column): passage
            for passage, cell in zip(cells, map(_cell, cells), strict=True)
            for row in range(cell.row, cell.row + cell.row_span)
            for column in range(cell.column, cell.column + cell.column_span)
        }
        self._written = sorted({_cell(cell).row for cell in cells if cell.tokens})
        self._width = max(column for _, column in self._at) + 1
        printed_column = self._printed_columns()
        self.misplaced = {
            cell
            for cell, box in self.found.items()
            if printed_column.get(cell, _cell(cell).column) != _cell(cell).column
            # A label is often centred on the rows that it heads, so only values are held to theirs.
            or (is_value(key_of(cell.tokens)) and regions.of[cell].distance(box) is Distance.FAR)
        }
        rows, columns = defaultdict(list), defaultdict(list)
        for cell, box in self.found.items():
            if cell in printed_column:
                columns[printed_column[cell]].append(box)
            if _cell(cell).row_span == 1 and regions.of[cell].distance(box) is not Distance.FAR:
                rows[_cell(cell).row].append(box)
        self._rows = {row: union(boxes) for row, boxes in sorted(rows.items())}
        self._columns = {column: union(boxes) for column, boxes in columns.items()}

    def _printed_columns(self) -> dict[Passage, int]:
        """Cells that are printed above one another share the column of their heading."""
        filled = Counter(_cell(cell).row for cell in self.found)
        plain = [
            cell
            for cell in self.found
            if _cell(cell).column_span == 1 and (filled[_cell(cell).row] > 1 or self._width == 1)
        ]
        top = min((_cell(cell).row for cell in plain), default=0)
        headings = {cell for cell in plain if _cell(cell).row == top}
        if any(is_value(key_of(cell.tokens)) for cell in headings):
            headings = set()
        stacks = list(self._stacks(plain))
        headed = [next((_cell(c).column for c in stack if c in headings), None) for stack in stacks]
        columns = [
            Counter(_cell(cell).column for cell in stack).most_common(1)[0][0]
            if heading is None
            else heading
            for stack, heading in zip(stacks, headed, strict=True)
        ]
        for index, column in enumerate(columns):
            if headed[index] is None:
                least = max((c for c in headed[:index] if c is not None), default=0)
                most = min((c for c in headed[index:] if c is not None), default=self._width)
                columns[index] = min(max(column, least), most)
            # Two printed columns were written as one, and the one beside it left empty.
            if index and not headings and column == columns[index - 1]:
                if column + 1 < self._width and column + 1 not in columns:
                    columns[index] += 1
                elif column and column - 1 not in columns:
                    columns[index - 1] -= 1
        printed = {}
        for stack, column in zip(stacks, columns, strict=True):
            # Two cells of one row: something wide has joined two columns, so this tells nothing.
            telling = len({_cell(cell).row for cell in stack}) == len(stack)
            printed |= {cell: column if telling else _cell(cell).column for cell in stack}
        return printed

    def _stacks(self, cells: list[Passage]) -> Iterator[list[Passage]]:
        stack: list[Passage] = []
        right = 0.0
        for cell in sorted(cells, key=lambda cell: self.found[cell][0]):
            if stack and self.found[cell][0] > right:
                yield stack
                stack = []
            stack.append(cell)
            right = max(right, self.found[cell][2])
        if stack:
            yield stack

    def column_at(self, box: Box) -> int:
        if not self._columns:
            return 0
        column = max(self._columns, key=lambda column: overlap_across(self._columns[column], box))
        if overlap_across(self._columns[column], box) > 0:
            return column
        beside = column + (1 if box[0] > self._columns[column][0] else -1)
        return beside if 0 <= beside < self._width and beside not in self._columns else column

    def row_at(self, box: Box) -> int | None:
        row = max(self._rows, key=lambda row: overlap_down(self._rows[row], box), default=None)
        return row if row is not None and on_one_baseline(self._rows[row], box) else None

    def cell_at(self, row: int | None, box: Box) -> Passage | None:
        return None if row is None else self._at.get((row, self.column_at(box)))

    def lines_within(self, lines: Sequence[Line], own: Sequence[Box]) -> list[Line]:
        """Those in the table or its box, and the printed rows that continue it up or down."""
        whole = union([self.box, *own])
        inside = [line for line in lines if holds(whole, line.box)]
        rows = printed_rows(line for line in lines if overlap_across(whole, line.box) > 0)
        below = [row for row in rows if centre(row[0].box)[1] > whole[3]]
        above = [row for row in reversed(rows) if centre(row[0].box)[1] < whole[1]]
        for side in (below, above):
            reach = union([self.box, *(line.box for line in inside)])
            for row in side:
                box = union(line.box for line in row)
                columns = {self.column_at(line.box) for line in row}
                if -overlap_down(reach, box) > ROW_GAP * height(box) or len(columns) < 2:
                    break
                inside += row
                reach = union([reach, box])
        return inside

    def share_out(
        self, lines: Sequence[Line], unmatched: set[Passage]
    ) -> tuple[list[tuple[Line, Passage | None]], list[LostRow]]:
        """The cell of each of these lines that the reading lacks, and the rows that it lacks.

        `unmatched` are the cells with text that was not found on the page.
        """
        cells: list[tuple[Line, Passage | None]] = []
        lost: list[LostRow] = []
        unfound = [row for row in self._written if row not in self._rows]
        for printed in printed_rows(lines):
            box = union(line.box for line in printed)
            above = max((r for r, own in self._rows.items() if own[1] < box[1]), default=-1)
            below = min((row for row in self._rows if row > above), default=len(self._at))
            row = self.row_at(box)
            if row is None:
                row = next((each for each in unfound if above < each < below), None)
                unfound = [each for each in unfound if each != row]
            if row is None:
                wrapped = (
                    r for r in (above, below) if self.cell_at(r, printed[0].box) in unmatched
                )
                row = next(wrapped, None)
            if row is not None:
                cells += [(line, self.cell_at(row, line.box)) for line in printed]
                continue
            is_row = len(printed) > 1 or self.column_at(box) == 0
            continues = bool(lost) and lost[-1].before == above + 1
            if not (is_row or continues):
                cells.append((printed[0], self.cell_at(max(above, 0), box)))
                continue
            if is_row:
                lost.append(LostRow(self.block, above + 1))
            for line in printed:
                lost[-1].lines.setdefault(self.column_at(line.box), []).append(line)
        return cells, lost
