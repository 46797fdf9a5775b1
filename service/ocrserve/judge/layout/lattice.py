"""The cells that crossing rules enclose."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ocrserve.document import Box


class Span(NamedTuple):
    """A cell, from its first row and column of a lattice to after its last. They sort as read."""

    top: int
    left: int
    bottom: int
    right: int

    def places(self) -> Iterator[tuple[int, int]]:
        return product(range(self.top, self.bottom), range(self.left, self.right))


class Lattice:
    def __init__(self, level: np.ndarray, upright: np.ndarray, slack: float) -> None:
        """A table may have no frame, so it also ends where its rules do."""
        level, upright = level[:, [1, 3, 0, 2]], upright[:, [0, 2, 1, 3]]
        self._ys, self._xs = _places(level, upright, slack), _places(upright, level, slack)
        self.box: Box = self._xs[0], self._ys[0], self._xs[-1], self._ys[-1]
        self.rows = len(self._ys) - 1
        self.whole = Span(0, 0, self.rows, len(self._xs) - 1)
        # A maze, with a pixel for each place, for each wall, and for each corner between them.
        maze = np.zeros((2 * len(self._ys) - 1, 2 * len(self._xs) - 1), np.uint8)
        maze[1::2, 1::2] = 1
        maze[2:-1:2, 1::2] = _openings(level, self._ys, self._xs)[1:-1]
        maze[1::2, 2:-1:2] = _openings(upright, self._xs, self._ys)[1:-1].T
        _, labels, stats, _ = cv2.connectedComponentsWithStats(maze, connectivity=4)
        self._owners = labels[1::2, 1::2].tolist()
        self._spans = [
            Span(top // 2, left // 2, (top + height) // 2, (left + width) // 2)
            for left, top, width, height, _ in stats.tolist()
        ]

    def place_at(self, x: float, y: float) -> tuple[int, int]:
        """The nearest row and column."""
        row = bisect_left(self._ys, y, 1, len(self._ys) - 1)
        return row - 1, bisect_left(self._xs, x, 1, len(self._xs) - 1) - 1

    def cell_at(self, x: float, y: float) -> Span:
        """Where rules are broken or missing, cells overlap."""
        row, column = self.place_at(x, y)
        return self._spans[self._owners[row][column]]


def lattices(rules: Sequence[Box], slack: float) -> Iterator[Lattice]:
    """One for each group of rules that touch. Those closer than `slack` are one double rule."""
    boxes = np.reshape(rules, (-1, 4))
    is_level = boxes[:, 2] - boxes[:, 0] > boxes[:, 3] - boxes[:, 1]
    level, upright = boxes[is_level], boxes[~is_level]
    gaps = np.maximum(level[:, None, :2] - upright[:, 2:], upright[:, :2] - level[:, None, 2:])
    touches = (gaps < slack / 2).all(axis=2)
    left = touches.any(axis=0)
    while left.any():
        own, count = np.arange(len(left)) == left.argmax(), 0
        while count < (count := own.sum()):
            crossing = touches[:, own].any(axis=1)
            own = touches[crossing].any(axis=0)
        left &= ~own
        yield Lattice(level[crossing], upright[own], slack)


def _places(rules: np.ndarray, crossing: np.ndarray, slack: float) -> list[float]:
    """Each rule is given as its two sides, then its two ends."""
    places = np.sort([*rules[:, :2].mean(axis=1), crossing[:, 2].min(), crossing[:, 3].max()])
    groups = np.split(places, np.flatnonzero(np.diff(places) > slack) + 1)
    return [float(group.mean()) for group in groups]


def _openings(rules: np.ndarray, places: list[float], steps: list[float]) -> np.ndarray:
    """At each of the places, whether no rule passes the middle between each two steps."""
    middles = np.add(steps[:-1], steps[1:]) / 2
    openings = np.ones((len(places), len(middles)), bool)
    nearest = np.abs(rules[:, :2].mean(axis=1, keepdims=True) - places).argmin(axis=1)
    for place, (start, stop) in zip(nearest, middles.searchsorted(rules[:, 2:]), strict=True):
        openings[place, start:stop] = False
    return openings
