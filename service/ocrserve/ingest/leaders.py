"""Wipes out the dots that lead to a page number or an amount, before the line reader looks.

Beside them the recogniser drops one of each doubled letter, and takes the last for a decimal point.
"""

import cv2
import numpy as np

from ocrserve.ingest.ink import Ink, Shapes, grown

LARGEST_DOT = 1 / 250
"""Of the picture's longer side: about 3 points on A4."""
WIDEST_GAP = 3
"""In such dots. The narrowest is as many times less than its own dot's height."""
FEWEST_DOTS = 6
"""An ellipsis has three, and a full stop can follow it."""
BLUR = 2
"""In pixels: how far a dot's edge can be from where it seems."""


def wipe_leaders(grey: np.ndarray, ink: Ink) -> np.ndarray:
    """`ink` is that of the same picture, but too coarse to show the dots apart."""
    size = max(round(LARGEST_DOT * max(grey.shape)), 1)
    paper = cv2.resize(ink.paper, grey.shape[::-1])
    mask = cv2.threshold(cv2.subtract(paper, grey), ink.threshold(), 1, cv2.THRESH_BINARY)[1]
    shapes = Shapes.of(mask)
    if not (leaders := _leaders(shapes, size)).any():
        return grey
    dots = shapes.mask(leaders)
    return np.where(grown(dots, BLUR) > grown(mask - dots, 1), paper, grey)


def _leaders(shapes: Shapes, size: int) -> np.ndarray:
    """A flag for each shape. The gaps are even, which spares the point of a `.34` that follows."""
    following, gaps = _links(shapes, size)
    rows = np.flatnonzero(following >= 0)[:, None]
    while rows.shape[1] < FEWEST_DOTS:
        rows = np.c_[rows, following[rows[:, -1]]]
        rows = rows[rows[:, -1] >= 0]
    even = rows[np.ptp(gaps[rows[:, :-1]], axis=1) <= BLUR]
    return np.isin(np.arange(len(following)), even)


def _links(shapes: Shapes, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each dot, the next one on its row, or -1; and the gap to it."""
    left, top, right = shapes.left, shapes.top, shapes.left + shapes.width
    is_solid = 2 * shapes.area > shapes.width * shapes.height
    is_dot = is_solid & (shapes.height <= size) & (shapes.width <= 2 * shapes.height)
    own = np.flatnonzero(is_dot & (shapes.area > 1))
    last_row, last_column = np.subtract(shapes.labels.shape, 1)
    ahead = np.minimum(right[own, None] + np.arange(WIDEST_GAP * size), last_column)
    seen = shapes.labels[(top + shapes.height // 2)[own, None], ahead] - 1
    other = seen[np.arange(len(own)), (seen >= 0).argmax(axis=1)]
    # A dot matrix, a halftone or a number has more ink close above its dots, or below them.
    ink = cv2.integral(shapes.source)
    rows = np.clip([top[own] - size, (top + shapes.height)[own] + size], 0, last_row + 1)
    near = np.diff(ink[rows, right[other]] - ink[rows, left[own]], axis=0)[0]
    alone = 2 * near < 3 * (shapes.area[own] + shapes.area[other])
    # Small, blurred letters can be as solid as dots, but stand closer for their height.
    apart = WIDEST_GAP * (left[other] - right[own]) >= shapes.height[own]
    following = np.full(len(left), -1)
    following[own] = np.where((other >= 0) & is_dot[other] & alone & apart, other, -1)
    return following, left[following] - right
