"""How printed lines lie beside and under each other, and which of them a table's row stands for."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ocrserve.boxes import centre, height, on_one_baseline, overlap_across, overlap_down, union
from ocrserve.document import Box
from ocrserve.similarity import letters
from ocrserve.witness import Line

CHANCE_LIKENESS = 0.25
"""Unrelated rows have about this share of their pairs of letters in common."""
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
        widened.append(own or list(row))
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


def pair_rows(
    written: Sequence[Sequence[str]], rows: Sequence[Sequence[Line]]
) -> tuple[dict[int, int], float]:
    """From a table's row of cells to a printed one: the pairing in order that is most alike in all.

    Rows are paired before cells, because a short value says nothing of which row it is from.
    The number is the sum of the pairs' likenesses beyond chance.
    """
    if not written or not rows:
        return {}, 0.0
    gain = _likeness(written, [[line.text for line in row] for row in rows]) - CHANCE_LIKENESS
    best = np.zeros((len(written) + 1, len(rows) + 1))
    for index, gains in enumerate(gain):
        best[index + 1, 1:] = np.maximum.accumulate(
            np.maximum(best[index, 1:], best[index, :-1] + gains)
        )
    pairs = {}
    row, other = len(written), len(rows)
    while row and other:
        if best[row, other] == best[row, other - 1]:
            other -= 1
        elif best[row, other] == best[row - 1, other]:
            row -= 1
        else:
            row, other = row - 1, other - 1
            pairs[row] = other
    return pairs, best[-1, -1]


def _likeness(ours: Sequence[Sequence[str]], theirs: Sequence[Sequence[str]]) -> np.ndarray:
    """By the pairs of letters that two rows share, since cells wrap and run in either direction."""
    numbers: dict[tuple[str, str], int] = {}
    pairs = [
        [numbers.setdefault(pair, len(numbers)) for text in row for pair in _letter_pairs(text)]
        for row in (*ours, *theirs)
    ]
    has = np.zeros((len(pairs), len(numbers)), np.float32)
    for row, own in zip(has, pairs, strict=True):
        row[own] = 1
    one, other = has[: len(ours)], has[len(ours) :]
    return 2 * (one @ other.T) / np.maximum(one.sum(1)[:, None] + other.sum(1), 1)


def _letter_pairs(text: str) -> Iterable[tuple[str, str]]:
    return pairwise(f" {letters(text)} ")
