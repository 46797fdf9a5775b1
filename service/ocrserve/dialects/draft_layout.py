"""Guesses how a model will group a witness's lines: into paragraphs, and into rows of cells."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from ocrserve.boxes import height, overlap_across
from ocrserve.document import Box
from ocrserve.witness import Line
from ocrserve_vllm.drafts.script import MOST_SCRIPT_TOKENS

# In heights of a line.
PARAGRAPH_GAP = 0.7
INDENT = 4.0
WORD_GAP = 6.0
SHORT_LINE = 0.8
"""A line with less than this share of the next one's width ends its paragraph."""
LOOK_BACK = 8
"""Open paragraphs that a line may continue, since the lines come across the columns."""
COLUMN_TEXT = 40
"""Characters from which lines side by side are columns of prose rather than cells."""

CellLines = list[Line]


def _continues(above: Line, line: Line) -> bool:
    (left, _, right, bottom), size = above.box, height(above.box)
    return (
        -size / 2 < line.box[1] - bottom < PARAGRAPH_GAP * size
        and abs(line.box[0] - left) < INDENT * size
        and right - left > SHORT_LINE * (line.box[2] - line.box[0])
        and above.bold == line.bold
    )


def _rows(lines: Sequence[Line]) -> list[list[Line]]:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box[1] + line.box[3]):
        if rows and (line.box[1] + line.box[3]) / 2 < rows[-1][0].box[3]:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.box[0]) for row in rows]


def _rejoined(row: list[Line]) -> list[Line]:
    """A bullet, an icon or a formula parts a line of prose into several."""
    joined = row[:1]
    for line in row[1:]:
        last = joined[-1]
        (left, top, right, bottom), box = last.box, line.box
        is_close = box[0] - right < WORD_GAP * (bottom - top)
        if is_close and min(len(last.text), len(line.text)) < COLUMN_TEXT:
            around = left, min(top, box[1]), max(right, box[2]), max(bottom, box[3])
            joined[-1] = replace(line, text=f"{last.text} {line.text}", box=around)
        else:
            joined.append(line)
    return joined


def paragraphs(lines: Sequence[Line]) -> list[list[Line]]:
    found: list[list[Line]] = []
    for line in (line for row in _rows(lines) for line in _rejoined(row)):
        recent = reversed(found[-LOOK_BACK:])
        if paragraph := next((each for each in recent if _continues(each[-1], line)), None):
            paragraph.append(line)
        else:
            found.append([line])
    return found


def tables(lines: Sequence[Line]) -> list[list[list[CellLines]]]:
    """Each run of two or more rows of lines that stand side by side."""
    runs: list[list[list[CellLines]]] = [[]]
    for row in _rows(lines):
        if len(row) > 1 and any(len(line.text) < COLUMN_TEXT for line in row):
            runs[-1].append([[line] for line in row])
        elif len(row) == 1 and runs[-1] and (cell := _cell_above(runs[-1][-1], row[0])):
            if row[0].box[1] - cell[-1].box[3] < PARAGRAPH_GAP * height(row[0].box):
                cell.append(row[0])
            else:
                runs[-1].append([row])
        elif len(row) > 1 or (runs[-1] and len(row[0].text) >= COLUMN_TEXT):
            runs.append([])
    return [run for run in runs if len(run) > 1]


def _cell_above(row: list[CellLines], line: Line) -> CellLines | None:
    above = [cell for cell in row if overlap_across(cell[0].box, line.box) > 0]
    return above[0] if len(above) == 1 else None


def with_empty_cells(rows: list[list[CellLines]]) -> list[list[CellLines]]:
    """The fullest rows set the columns. A grid that no script could hold is left as it is."""
    columns: list[Box] = []

    def column_of(box: Box) -> int:
        return bisect_right(columns, box[0], key=lambda column: column[2])

    for box in (cell[0].box for row in sorted(rows, key=len, reverse=True) for cell in row):
        at = column_of(box)
        if at == len(columns) or box[2] <= columns[at][0]:
            columns.insert(at, box)
    if len(rows) * len(columns) > MOST_SCRIPT_TOKENS:
        return rows
    filled: list[list[CellLines]] = [[] for _ in rows]
    for cells, row in zip(filled, rows, strict=True):
        for cell in row:
            cells += [*[[]] * (column_of(cell[0].box) - len(cells)), cell]
        cells += [[]] * (len(columns) - len(cells))
    return filled
