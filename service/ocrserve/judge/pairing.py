"""Which printed lines each of a table's rows stands for.

Rows are paired before cells, because a short value says nothing of which row it is from. They are
compared by their pairs of letters, since cells wrap and run in either direction.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from ocrserve.boxes import overlap_down, union
from ocrserve.document import Box
from ocrserve.judge.rows import printed_rows
from ocrserve.similarity import letters
from ocrserve.witness import Line

CHANCE_LIKENESS = 0.25
"""Unrelated rows have about this share of their pairs of letters in common."""

Pairs = Counter[tuple[str, str]]


class Baselines:
    def __init__(self, lines: Iterable[Line]) -> None:
        rows = printed_rows(lines)
        self._boxes = [union(line.box for line in row) for row in rows]
        self._gaps = np.array([max(-overlap_down(*pair), 0) for pair in pairwise(self._boxes)])
        counts = [_letter_pairs(letters(line.text) for line in row) for row in rows]
        self._numbers = {
            pair: number for number, pair in enumerate({p: None for own in counts for p in own})
        }
        # As running totals, so that the counts of several baselines are one subtraction.
        self._totals = np.cumsum(_matrix([Counter(), *counts], self._numbers), axis=0)
        self._squares: dict[int, np.ndarray] = {}

    def pair(self, written: Sequence[Sequence[str]]) -> tuple[dict[int, Box], float]:
        """The print of each row of keys, by the pairing in order that is most alike in all.

        A row whose cells wrap takes several baselines, and no baseline serves two rows. Print that
        lies between two rows costs its height, so that a like table elsewhere lends none.
        The number is the sum of the pairs' likenesses, where 0 is chance and 1 the same letters.
        """
        if not written or not self._boxes:
            return {}, 0.0
        # Each score includes its depth on the page, which only a paired baseline earns back.
        depth = np.maximum.accumulate([0, *(box[3] for box in self._boxes)])
        gains = [gain + depth[n:] - depth[:-n] for n, gain in enumerate(self._gains(written), 1)]
        best = np.tile(depth, (len(written) + 1, 1))
        for row, (before, after) in enumerate(pairwise(best)):
            after[:] = before
            for length, gain in enumerate(gains, 1):
                np.maximum(after[length:], before[:-length] + gain[row], out=after[length:])
            np.maximum.accumulate(after, out=after)
        merits = best[-1] - depth
        pairs, stop = {}, int(merits.argmax())
        for row in reversed(range(len(written))):
            stop = int(np.searchsorted(best[row + 1], best[row + 1, stop]))
            if best[row + 1, stop] > best[row, stop]:
                ways = zip(gains, reversed(range(stop)), strict=False)
                _, start = max((best[row, at] + gain[row, at], at) for gain, at in ways)
                pairs[row], stop = union(self._boxes[start:stop]), start
        return pairs, merits.max()

    def _gains(self, written: Sequence[Sequence[str]]) -> Iterator[np.ndarray]:
        """Each row against each baseline, then each two in a row, and so on while a row gains."""
        counts = list(map(_letter_pairs, written))
        own = np.array([[sum(count**2 for count in row.values())] for row in counts])
        printed = {pair: self._numbers[pair] for r in counts for pair in r if pair in self._numbers}
        ours = _matrix(counts, {pair: number for number, pair in enumerate(printed)})
        shared = ours @ self._totals[:, list(printed.values())].T
        white, record = np.zeros(len(self._boxes)), np.zeros(len(written))
        for length in range(1, len(self._boxes) + 1):
            common = shared[:, length:] - shared[:, :-length]
            likeness = 2 * common / np.maximum(own + self._squares_of(length), 1)
            # Of two runs with the same words, the tighter is the row.
            gain = (likeness - CHANCE_LIKENESS) / (1 - CHANCE_LIKENESS) - white
            if length > 1 and (gain.max(1) <= record).all():
                return
            yield gain
            record = np.maximum(record, gain.max(1))
            white = np.maximum(white[:-1], self._gaps[length - 1 :])

    def _squares_of(self, length: int) -> np.ndarray:
        if length not in self._squares:
            self._squares[length] = np.square(self._totals[length:] - self._totals[:-length]).sum(1)
        return self._squares[length]


def _letter_pairs(keys: Iterable[str]) -> Pairs:
    return Counter(pairwise(f" {' '.join(filter(None, keys))} "))


def _matrix(rows: Sequence[Pairs], numbers: dict[tuple[str, str], int]) -> np.ndarray:
    matrix = np.zeros((len(rows), len(numbers)), np.float32)
    for counts, row in zip(matrix, rows, strict=True):
        own = {numbers[pair]: count for pair, count in row.items() if pair in numbers}
        counts[list(own)] = list(own.values())
    return matrix
