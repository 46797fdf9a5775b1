"""Regions in pixels, and the turns between a file's picture and the straightened page."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ocrserve.document import Box

WHOLE_PAGE: Box = (0.0, 0.0, 1.0, 1.0)


class Region(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, box: Box, size: tuple[int, int]) -> "Region":
        """At least one pixel, within a picture of this size."""
        edges = []
        for fractions, length in zip((box[::2], box[1::2]), size, strict=True):
            start = min(max(round(min(fractions) * length), 0), length - 1)
            edges.append((start, min(max(round(max(fractions) * length), start + 1), length)))
        (left, right), (top, bottom) = edges
        return cls(left, top, right, bottom)

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def shifted(self, across: int, down: int) -> "Region":
        return Region(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def box(self, size: tuple[int, int]) -> Box:
        width, height = size
        return self.left / width, self.top / height, self.right / width, self.bottom / height


@dataclass(frozen=True)
class Turn:
    """A picture turned clockwise about its centre, on a canvas just large enough for it."""

    before: tuple[int, int]
    """The picture's size."""
    degrees: float

    @property
    def after(self) -> tuple[int, int]:
        width, height = (abs(self._rotation) @ self.before).round().astype(int).tolist()
        return width, height

    @property
    def matrix(self) -> np.ndarray:
        """2 by 3, from the picture's pixels to the canvas's."""
        return np.c_[self._rotation, (self.after - self._rotation @ self.before) / 2]

    @property
    def inverse(self) -> np.ndarray:
        return np.c_[self._rotation.T, (self.before - self._rotation.T @ self.after) / 2]

    def forward(self, box: Box) -> Box:
        return _moved_box(box, self.matrix, self.before, self.after) if self.degrees else box

    def back(self, box: Box) -> Box:
        return _moved_box(box, self.inverse, self.after, self.before) if self.degrees else box

    @property
    def _rotation(self) -> np.ndarray:
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        return np.array([[cos, -sin], [sin, cos]]).round(12)


def moved_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The upright boxes around these, once they are moved by a 2 by 3 matrix."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    halves = abs(boxes[:, 2:] - boxes[:, :2]) / 2 @ abs(matrix[:, :2].T)
    return np.hstack([centres - halves, centres + halves])


def _moved_box(box: Box, matrix: np.ndarray, old: tuple[int, int], new: tuple[int, int]) -> Box:
    moved = moved_boxes(np.multiply([box], old * 2), matrix)[0] / (new * 2)
    left, top, right, bottom = moved.clip(0, 1).tolist()
    return left, top, right, bottom
