"""How printed lines lie beside and under each other, and which of them a table's row stands for."""

from collections.abc import Iterable, Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel

from ocrserve.boxes import centre, height, on_one_baseline, overlap_across, overlap_down, union
from ocrserve.document import Box
from ocrserve.similarity import letters
from ocrserve.witness import Line

CHANCE_LIKENESS = 0.4
"""Unrelated texts have about this share of their letters in common."""
LINE_GAP = 1.3
"""In line heights. A wider gap has room for another line."""


def printed_rows(lines: Iterable[Line]) -> list[list[Line]]:
    """The lines on each baseline, from the top and from the left."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: centre(line.box)[1]):
        if rows and on_one_baseline(rows[-1][0].box, line.box):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.box[0]) for row in rows]


def reaches_into(box: Box, row: Box) -> bool:
    return 4 * overlap_down(row, box) > height(box)


def with_wrapped(rows: Sequence[Sequence[Line]]) -> list[list[Line]]:
    """Each printed row with the lines that reach into it, as a cell of two lines does."""
    widened = []
    for index, row in enumerate(rows):
        box = union(line.box for line in row)
        near = (line for other in rows[max(index - 1, 0) : index + 2] for line in other)
        own = [line for line in near if reaches_into(line.box, box)]
        widened.append(sorted(own or row, key=lambda line: round(line.box[0], 2)))
    return widened


def lines_under(lines: Iterable[Line]) -> dict[Line, Line]:
    """For each line, that on which its paragraph or cell could go on."""
    ordered = sorted(lines, key=lambda line: line.box[1])
    under = {}
    for index, line in enumerate(ordered):
        for other in map(ordered.__getitem__, range(index + 1, len(ordered))):
            if _is_far_below(line, other):
                break
            if overlap_across(line.box, other.box) > 0:
                under[line] = other
                break
    return under


def skips_a_line(one: Line, other: Line) -> bool:
    return overlap_across(one.box, other.box) > 0 and _is_far_below(one, other)


def _is_far_below(one: Line, other: Line) -> bool:
    return other.box[1] - one.box[3] > LINE_GAP * max(height(one.box), height(other.box))


def pair_rows(keys: Sequence[str], rows: Sequence[Sequence[Line]]) -> dict[int, int]:
    """From a table's row to a printed one: the pairing in order that is most alike in all.

    Rows are paired before cells, because a short value says nothing of which row it is from.
    """
    if not keys or not rows:
        return {}
    gain = np.maximum(*(_likeness(keys, rows, step) for step in (1, -1))) - CHANCE_LIKENESS
    gain[[not key for key in keys]] = -1
    best = np.zeros((len(keys) + 1, len(rows) + 1))
    for index, gains in enumerate(gain):
        best[index + 1, 1:] = np.maximum.accumulate(
            np.maximum(best[index, 1:], best[index, :-1] + gains)
        )
    pairs = {}
    row, other = len(keys), len(rows)
    while row and other:
        if best[row, other] == best[row, other - 1]:
            other -= 1
        elif best[row, other] == best[row - 1, other]:
            row -= 1
        else:
            row, other = row - 1, other - 1
            pairs[row] = other
    return pairs


def _likeness(keys: Sequence[str], rows: Sequence[Sequence[Line]], step: int) -> np.ndarray:
    """With the printed rows read from the left, or from the right."""
    printed = [letters("".join(line.text for line in row[::step])) for row in rows]
    return process.cdist(keys, printed, scorer=Indel.normalized_similarity)
