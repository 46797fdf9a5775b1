"""An image to granite-docling's tiles, with the pixels of transformers' Pillow backend.

Needs only numpy and Pillow, so it can run in worker processes that never load torch.
"""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ocrserve_vllm.resizing import Pixels, Resizer, as_pixels

TILE_SIDE = 512
_RGB = 3


@dataclass(frozen=True, eq=False)
class PageTiles:
    pixels: Pixels
    """(tiles, 3, 512, 512): the page's tiles row by row, and then all of it as one."""
    size: tuple[int, int]
    """The image's width and height, from which vLLM writes the prompt."""


@dataclass(frozen=True)
class Tiler:
    longest_edge: int
    """Two or more tiles' sides. The request's processor arguments must name the same."""

    def __call__(self, image: Image.Image | Pixels) -> PageTiles:
        image = as_pixels(image)
        height, width = image.shape[:2]
        across, down = self._scaled(width, height)
        columns, rows = math.ceil(across / TILE_SIDE), math.ceil(down / TILE_SIDE)
        # The reference resizes twice, and rounds to bytes in between.
        page = _resized(_resized(image, across, down), columns * TILE_SIDE, rows * TILE_SIDE)
        tiles = np.empty((rows * columns + 1, _RGB, TILE_SIDE, TILE_SIDE), np.uint8)
        grid = tiles[:-1].reshape(rows, columns, _RGB, TILE_SIDE, TILE_SIDE)
        grid[:] = page.reshape(rows, TILE_SIDE, columns, TILE_SIDE, -1).transpose(0, 2, 4, 1, 3)
        tiles[-1] = _resized(page, TILE_SIDE, TILE_SIDE).transpose(2, 0, 1)
        return PageTiles(tiles, (width, height))

    def _scaled(self, width: int, height: int) -> tuple[int, int]:
        aspect = width / height
        short = int(self.longest_edge / aspect if width >= height else self.longest_edge * aspect)
        short = max(short + short % 2, 1)
        return (self.longest_edge, short) if width >= height else (short, self.longest_edge)


def _resized(pixels: Pixels, width: int, height: int) -> Pixels:
    return Resizer(pixels, Image.Resampling.LANCZOS).resized(width, height)
