"""A coarse map of where a page is not bare paper, to hold a reading against."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ocrserve.document import Box

SMOOTHING = 2
SAMPLES = 4
CELL = SMOOTHING * SAMPLES
"""A cell's side, in pixels."""
FAINTEST, CLEAR = 10, 32
"""Levels. A cell that varies by less is paper, by more is ink; between them the grain decides."""
GRAIN_PERCENTILE, ABOVE_GRAIN = 25, 2


@dataclass(frozen=True, eq=False)
class InkMap:
    cells: np.ndarray
    """True where any channel varies within the cell by more than the paper does."""
    size: tuple[int, int]
    """The page's, in pixels."""

    @classmethod
    def of(cls, page: Image.Image) -> "InkMap":
        pixels = np.atleast_3d(np.asarray(page.reduce(SMOOTHING)))
        spread = (_per_cell(np.maximum, pixels) - _per_cell(np.minimum, pixels)).max(axis=-1)
        grain = np.percentile(spread, GRAIN_PERCENTILE)
        return cls(spread >= np.clip(ABOVE_GRAIN * grain, FAINTEST, CLEAR), page.size)

    def count(self, boxes: Iterable[Box]) -> int:
        """The inked cells that any of these boxes touches."""
        width, height = self.size
        touched = np.zeros_like(self.cells)
        for left, top, right, bottom in boxes:
            touched[_cells(top, bottom, height), _cells(left, right, width)] = True
        return int(np.count_nonzero(self.cells & touched))


def _cells(start: float, end: float, side: int) -> slice:
    return slice(max(math.floor(start * side / CELL), 0), max(math.ceil(end * side / CELL), 0))


def _per_cell(extreme: np.ufunc, pixels: np.ndarray) -> np.ndarray:
    for _ in range(2):  # Down the rows, then across: whole rows at a time keep numpy quick.
        result = pixels[::SAMPLES].copy()
        for offset in range(1, SAMPLES):
            rows = pixels[offset::SAMPLES]
            extreme(result[: len(rows)], rows, out=result[: len(rows)])
        pixels = np.ascontiguousarray(result.swapaxes(0, 1))
    return pixels
