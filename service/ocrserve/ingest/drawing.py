"""A page's straightened pixels, kept in a file for the workers that will cut parts from them."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.lib import format as npy
from PIL import Image

from ocrserve.document import Box
from ocrserve.ingest import files
from ocrserve.ingest.geometry import Region, Turn
from ocrserve.ingest.raster import Source, Target
from ocrserve.ingest.unread import Coverage


@dataclass(frozen=True, eq=False)
class Drawing:
    source: Source
    number: int
    target: Target
    rotation: Turn
    tilt: Turn
    zoom: float
    """Above 1, the print is so small that each part is drawn by itself, this much larger."""
    path: Path | None
    model_input: bool
    coverage: Coverage | None
    """None if no witness is wanted."""

    @property
    def size(self) -> tuple[int, int]:
        """Of the straightened page from which `cut` takes its regions."""
        return self._whole_turn.after if self.zoom > 1 else self.tilt.after

    def keep(self, pixels: np.ndarray) -> None:
        if self.path:
            # If the disk is full, parts are drawn again instead.
            with contextlib.suppress(OSError), self.path.open("r+b") as file:
                # np.save would copy the pixels first.
                whole = np.ascontiguousarray(pixels)
                npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(whole))
                file.write(whole.data)

    def cut(self, box: Box) -> tuple[np.ndarray, Region]:
        region = Region.of(box, self.size)
        if self.path and self.zoom == 1:
            with contextlib.suppress(OSError, ValueError, EOFError):
                return np.array(np.load(self.path, mmap_mode="r")[region.slices]), region
        return self._draw(region), region

    @property
    def _whole_turn(self) -> Turn:
        width, height = (round(self.zoom * length) for length in self.rotation.before)
        return Turn((width, height), self.rotation.degrees + self.tilt.degrees)

    def _draw(self, region: Region) -> np.ndarray:
        turn = self._whole_turn
        needed = Region.of(turn.back(region.box(turn.after)), turn.before)
        with files.with_page(self.source, self.number) as file:
            pixels = np.asarray(file.region(self.number, turn.before, needed))
        matrix = turn.matrix
        matrix[:, 2] += matrix[:, :2] @ needed[:2] - region[:2]
        return warped(pixels, matrix, region.size) if turn.degrees else pixels


def warped(pixels: np.ndarray, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The corners that this uncovers get the colour of the picture's rim."""
    rim = np.median(np.concatenate([*pixels[[0, -1]], pixels[:, 0], pixels[:, -1]]), axis=0)
    # OpenCV puts a pixel's centre at its index, and we put it half a pixel further.
    centred = np.c_[matrix[:, :2], matrix[:, 2] + (matrix[:, :2].sum(axis=1) - 1) / 2]
    colour = np.atleast_1d(rim).tolist()
    return cv2.warpAffine(pixels, centred, size, flags=cv2.INTER_CUBIC, borderValue=colour)


def turned(image: Image.Image, rotation: int) -> Image.Image:
    return image.rotate(-rotation, expand=True) if rotation else image
