"""Which printed row each row of a model's table stands for."""

from collections.abc import Iterable, Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel

from ocrserve.boxes import centre, on_one_baseline
from ocrserve.similarity import letters
from ocrserve.witness import Line

CHANCE_LIKENESS = 0.4
"""Unrelated texts have about this share of their letters in common."""


def printed_rows(lines: Iterable[Line]) -> list[list[Line]]:
    """The lines on each baseline, from the top and from the left."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: centre(line.box)[1]):
        if rows and on_one_baseline(rows[-1][0].box, line.box):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.box[0]) for row in rows]


def pair_rows(keys: Sequence[str], rows: Sequence[Sequence[Line]]) -> dict[int, int]:
    """From a table's row to a printed one: the pairing in order that is most alike in all.

    Rows are paired before cells, because a short value says nothing of which row it is from.
    """
    if not keys or not rows:
        return {}
    printed = [letters("".join(line.text for line in row)) for row in rows]
    gain = process.cdist(keys, printed, scorer=Indel.normalized_similarity) - CHANCE_LIKENESS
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
