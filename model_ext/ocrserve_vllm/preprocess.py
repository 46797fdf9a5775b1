"""An image to DeepSeek-OCR-2's uint8 views: the one copy of the tiling rule.

Needs only numpy and Pillow, so it can run in worker processes that never load torch.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ocrserve_vllm.resizing import Pixels, Resizer, as_pixels

__all__ = ["PageViews", "engine_input"]

GLOBAL_SIDE = 1024
TILE_SIDE = 768
MIN_TILES = 2
MAX_TILES = 6
PIXELS_PER_TOKEN_SIDE = 64
GLOBAL_TOKENS = (GLOBAL_SIDE // PIXELS_PER_TOKEN_SIDE) ** 2
TILE_TOKENS = (TILE_SIDE // PIXELS_PER_TOKEN_SIDE) ** 2
_PADDING_GREY = 127
# (columns, rows), fewest tiles first.
_GRIDS = [
    (columns, count // columns)
    for count in range(MIN_TILES, MAX_TILES + 1)
    for columns in range(1, count + 1)
    if count % columns == 0
]


@dataclass(frozen=True, eq=False)
class PageViews:
    """What the encoder sees of one page. A page without colour has one channel, not three."""

    global_view: NDArray[np.uint8]
    """(1024, 1024, channels)"""
    tiles: NDArray[np.uint8]
    """(0 to 6, 768, 768, channels), row by row"""

    def __post_init__(self) -> None:
        # A wrong shape must fail here, in the caller: in the engine it would end every request.
        channels = self.global_view.shape[-1:]
        if not (
            self.global_view.dtype == self.tiles.dtype == np.uint8
            and channels in ((1,), (3,))
            and self.global_view.shape == (GLOBAL_SIDE, GLOBAL_SIDE, *channels)
            and self.tiles.shape[1:] == (TILE_SIDE, TILE_SIDE, *channels)
            and len(self.tiles) <= MAX_TILES
        ):
            raise ValueError("These are not the views of a page; make them with engine_input().")


def engine_input(image: Image.Image | Pixels) -> PageViews:
    """The value for `multi_modal_data["image"]`, with exactly the reference's pixels.

    An array is grey or RGB. Orientation and transparency are the caller's to settle first.
    """
    image = as_pixels(image)
    page = Resizer(image, Image.Resampling.BICUBIC)
    height, width = image.shape[:2]

    # As ImageOps.pad scales and centres.
    across, down = (round(side / max(width, height) * GLOBAL_SIDE) for side in (width, height))
    left, top = (round((GLOBAL_SIDE - side) / 2) for side in (across, down))
    global_view = np.full((GLOBAL_SIDE, GLOBAL_SIDE, page.channels), _PADDING_GREY, np.uint8)
    if across and down:
        global_view[top : top + down, left : left + across] = page.resized(across, down)

    columns, rows = tile_grid(width, height)
    tiles = np.empty((rows, columns, TILE_SIDE, TILE_SIDE, page.channels), np.uint8)
    if tiles.size:
        canvas = page.resized(columns * TILE_SIDE, rows * TILE_SIDE)
        tiles[:] = canvas.reshape(rows, TILE_SIDE, columns, TILE_SIDE, -1).swapaxes(1, 2)
    return PageViews(global_view, tiles.reshape(-1, TILE_SIDE, TILE_SIDE, page.channels))


def tile_grid(width: int, height: int) -> tuple[int, int]:
    """The (columns, rows) closest in shape to the image; (0, 0) if one tile would hold it."""
    if max(width, height) <= TILE_SIDE:
        return 0, 0
    distances = {grid: abs(width / height - grid[0] / grid[1]) for grid in _GRIDS}
    nearest = min(distances.values())
    best, *tied = (grid for grid in _GRIDS if distances[grid] == nearest)
    for columns, rows in tied:
        # A tie goes to the larger grid if the image would fill more than half of it.
        if 2 * width * height > columns * rows * TILE_SIDE**2:
            best = columns, rows
    return best


def token_count(tiles: int) -> int:
    """Prompt tokens of a page: its tiles, its global view and one separator."""
    return tiles * TILE_TOKENS + GLOBAL_TOKENS + 1
