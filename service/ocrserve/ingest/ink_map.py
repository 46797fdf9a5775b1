"""A coarse map of where a page is not bare paper, to hold a reading against."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from ocrserve.document import Box
from ocrserve.ingest.ink import FAINT_CONTRAST, Ink

CELL = 8
"""A cell's side, in pixels."""


@dataclass(frozen=True, eq=False)
class InkMap:
    cells: np.ndarray
    """True where the cell holds the edge of any ink, however faint."""
    size: tuple[int, int]
    """The page's, in pixels."""

    @classmethod
    def of(cls, page: Image.Image) -> "InkMap":
        return cls.from_ink(Ink(np.asarray(page if page.mode == "L" else page.convert("RGB"))))

    @classmethod
    def from_ink(cls, ink: Ink) -> "InkMap":
        height, width = ink.full.shape
        reach = math.ceil(CELL / ink.step)
        ahead = cv2.dilate(ink.edges(FAINT_CONTRAST), np.ones((reach, reach), "u1"), anchor=(0, 0))
        rows, columns = (
            np.minimum(np.arange(0, length, CELL) // ink.step, reduced - 1)
            for length, reduced in zip((height, width), ahead.shape, strict=True)
        )
        return cls(ahead[rows][:, columns] > 0, (width, height))

    def count(self, boxes: Iterable[Box]) -> int:
        """The inked cells that any of these boxes touches."""
        width, height = self.size
        touched = np.zeros_like(self.cells)
        for left, top, right, bottom in boxes:
            touched[_cells(top, bottom, height), _cells(left, right, width)] = True
        return int(np.count_nonzero(self.cells & touched))


def _cells(start: float, end: float, side: int) -> slice:
    return slice(max(math.floor(start * side / CELL), 0), max(math.ceil(end * side / CELL), 0))
