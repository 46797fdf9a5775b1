"""A table's rows and columns as they are printed, learnt from the cells that were found."""

from bisect import bisect_left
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
from ocrserve.judge.kinds import has_plain_word, is_one_letter
from ocrserve.judge.layout.columns import LEVEL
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
        self.block, self.cells, self.signs = cells[0].block, cells, signs
        self.found = {cell: found[cell] for cell in cells if cell in found}
        self.box = union(self.found.values())
        self._at = {
            (row, column): passage
            for passage, cell in zip(cells, (each.place for each in cells), strict=True)
            for row in range(cell.row, cell.row + cell.row_span)
            for column in range(cell.column, cell.column + cell.column_span)
        }
        self.written = sorted({cell.place.row for cell in cells if cell.tokens})
        self.width = max(column for _, column in self._at) + 1
        printed_column = printed_columns(self.found, self.width)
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
        self.rows = {row: union(boxes) for row, boxes in sorted(rows.items())}
        self._numbers = list(self.rows)
        self._level = Strips((box, row) for row, box in self.rows.items())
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
        own = self.rows.get(cell.row)
        if (own and on_one_baseline(own, box)) or (row := self._row_reached(cell, box)) is None:
            return False
        passed = range(row, cell.row) or range(cell.row + cell.row_span, row + 1)
        others = filter(None, (self._at.get((each, cell.column)) for each in passed))
        if any(other.tokens for other in others) and not (own and overlap_down(own, box) > 0):
            return True
        if not passed or sticks_out_of(box, self.rows[row]):
            return False
        return row < cell.row or not own or passage.is_a_value

    def _row_reached(self, cell: Cell, box: Box) -> int | None:
        """The row on which the cell is printed, or else the last that lies on the way there."""
        if (row := self.row_at(box)) is not None:
            return row
        above, below = self.rows_around(box)
        return below if below < cell.row else above if above > cell.row else None

    def rows_around(self, box: Box) -> tuple[int, int]:
        """The nearest that were found. Beyond the first or the last, a number that no row has."""
        numbers = self._numbers
        at = bisect_left(numbers, box[1], key=lambda row: self.rows[row][1])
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
        return beside if 0 <= beside < self.width and beside not in self._columns else column

    def row_at(self, box: Box) -> int | None:
        level = self._level.level_with(box)
        row = max(level, key=lambda row: overlap_down(self.rows[row], box), default=None)
        return row if row is not None and on_one_baseline(self.rows[row], box) else None

    def cell_at(self, row: int | None, box: Box) -> Passage | None:
        return None if row is None else self._at.get((row, self.column_at(box)))

    def text_beside(self, passage: Passage, way: int) -> str:
        """That of the next cell that has any. Leftwards, `way` is -1."""
        row, column = passage.place.row, passage.place.column
        columns = range(column, self.width if way > 0 else -1, way)
        cells = filter(None, (self._at.get((row, each)) for each in columns))
        return next((cell.text for cell in cells if cell is not passage and cell.text), "")

    @property
    def columns(self) -> Iterable[Box]:
        return self._columns.values()

    def place_of(self, passage: Passage) -> Box | None:
        """Where a cell's row and column cross, if both were found."""
        row, column = self.rows.get(passage.place.row), self._columns.get(passage.place.column)
        return (column[0], row[1], column[2], row[3]) if row and column else None

    def signs_in(self, passage: Passage) -> list[Line] | None:
        place = self.place_of(passage)
        return None if place is None else self.signs.within(place)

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
                # A short cell is often centred on a tall one, and so shares no baseline with it.
                level = [line for line in waiting if under and reaches_into(line.box, box)]
                waiting += under
                cells = under and level + self.with_signs(under)
                # A note that ends in a number, as "Source: Eurostat, 2006" does, seems to be two.
                if len(self.columns_of(cells)) > (1 if cells[1:] else 2):
                    inside, waiting, reach = inside + waiting, [], union([reach, box])
                elif under and len(waiting) == len(under) and inside and _is_close(box, reach):
                    inside, waiting, reach = inside + under, [], union([reach, box])
        return list(dict.fromkeys(inside))

    def _is_apart(self, row: list[Line]) -> bool:
        """A table's box can take in a line of text beyond its first or its last row."""
        ends_found = self.written[0] in self.rows and self.written[-1] in self.rows
        outside = not any(holds(self.box, line.box) for line in row)
        return ends_found and outside and self._is_running_text(row)

    def _is_running_text(self, row: list[Line]) -> bool:
        """It crosses the columns, and is no label that spans them on the way to its value."""
        lines = [line for line in row if line.trusted]
        return not any(is_value(letters(line.text)) for line in lines) and any(
            sum(overlap_across(column, line.box) > 0 for column in self._columns.values()) > 1
            for line in filter(has_plain_word, lines)
        )

    def _lost_columns(self, lines: list[Line]) -> list[Line]:
        """The print beside the table, if most rows have a value there."""
        beside = {line: row for line in lines if (row := self.row_at(line.box)) is not None}
        rows = {row for line, row in beside.items() if is_value(letters(line.text))}
        return list(beside) if len(rows) > 1 and 2 * len(rows) >= len(self.rows) else []

    def _is_within_reach(self, box: Box, table: Box) -> bool:
        """A column in which nothing was found may lie beside all that was."""
        return overlap_across(table, box) > 0 or self.column_at(box) not in self._columns

    def is_an_amount(self, line: Line) -> bool:
        """A number or a cross in a column of such, which do not wrap."""
        return _is_entry(letters(line.text)) and self._numbers_lead[self.column_at(line.box)] > 0

    @cached_property
    def _numbers_lead(self) -> Counter[int]:
        """By how many cells each column's numbers outnumber its other texts."""
        lead: Counter[int] = Counter()
        for cell in self.found:
            lead[cell.place.column] += 1 if _is_entry(key_of(cell.tokens)) else -1
        return lead

    def first_column(self, box: Box) -> int:
        """A label that spans several columns belongs to the first."""
        spanned = (n for n, o in self._columns.items() if 2 * overlap_across(o, box) > width(o))
        return min([self.column_at(box), *spanned])

    def with_signs(self, row: list[Line]) -> list[Line]:
        """The row, and the signs beside it that the table prints elsewhere too."""
        _, top, _, bottom = union(line.box for line in row)
        beside = self.signs.within((self.box[0], top, self.box[2], bottom))
        return row + [line for line in beside if line.text in self._own_signs]

    @cached_property
    def _own_signs(self) -> set[str]:
        return {line.text for line in self.signs.within(self.box)}

    def columns_of(self, row: list[Line]) -> set[int]:
        return {self.column_at(part.box) for line in row for part in self.by_column(line)}

    def by_column(self, line: Line) -> list[Line]:
        """A cell that is printed close to the one beside it comes in one line with that."""
        starts = [
            word.index
            for before, word in pairwise(printed_words(line))
            if self.column_at(word.box) != self.column_at(before.box)
            if any(is_value(key) or is_one_letter(key) for key in (word.key, before.key))
            or self._opens_its_column(word.box)
        ]
        spans = pairwise([0, *starts, len(line.words)])
        return [part_of(line, range(*span)) for span in spans] if starts else [line]

    def _opens_its_column(self, word: Box) -> bool:
        core = self._cores.get(self.column_at(word))
        return core is not None and abs(word[0] - core[0]) < LEVEL * height(word)
