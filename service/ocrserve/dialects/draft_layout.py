"""Guesses how a model will group a witness's lines: into paragraphs, and into rows of cells."""

from collections.abc import Sequence
from dataclasses import replace

from ocrserve.witness import Line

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


def _continues(above: Line, line: Line) -> bool:
    left, top, right, bottom = above.box
    height = bottom - top
    return (
        -height / 2 < line.box[1] - bottom < PARAGRAPH_GAP * height
        and abs(line.box[0] - left) < INDENT * height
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


def tables(lines: Sequence[Line]) -> list[list[list[Line]]]:
    """Each run of two or more rows of lines that stand side by side."""
    runs: list[list[list[Line]]] = [[]]
    for row in _rows(lines):
        if len(row) > 1 and any(len(line.text) < COLUMN_TEXT for line in row):
            runs[-1].append(row)
        elif len(row) > 1 or (runs[-1] and len(row[0].text) >= COLUMN_TEXT):
            runs.append([])
    return [run for run in runs if len(run) > 1]
