"""An image to DeepSeek-OCR-2's uint8 views: the one copy of the tiling rule.

Needs only numpy and Pillow, so it can run in worker processes that never load torch.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

__all__ = ["PageViews", "engine_input"]

Pixels = NDArray[np.uint8]

GLOBAL_SIDE = 1024
TILE_SIDE = 768
MIN_TILES = 2
MAX_TILES = 6
PIXELS_PER_TOKEN_SIDE = 64
GLOBAL_TOKENS = (GLOBAL_SIDE // PIXELS_PER_TOKEN_SIDE) ** 2
TILE_TOKENS = (TILE_SIDE // PIXELS_PER_TOKEN_SIDE) ** 2
_PADDING_GREY = 127
_ROWS_FIRST = 1.5
"""Pillow may start with the columns, which rounds differently, if a picture loses more rows than
this for each column that it loses."""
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
    if isinstance(image, Image.Image):
        image = np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    page = _Rows(image)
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


class _Rows:
    """Pillow resizes each row and each channel by itself, and then the columns.

    So a row that repeats the one above needs no work, and one without colour needs a third.
    """

    def __init__(self, pixels: Pixels) -> None:
        self._pixels = pixels = np.atleast_3d(pixels)
        fresh = np.r_[True, (pixels[1:] != pixels[:-1]).any(axis=(1, 2))]
        coloured = np.zeros_like(fresh)
        if pixels.shape[2] > 1:
            coloured[fresh] = _have_colour(pixels[fresh])
        self.channels = 3 if coloured.any() else 1
        grey = fresh & ~coloured
        groups = pixels[grey, :, 0], pixels[coloured]
        self._groups = [Image.fromarray(group) for group in groups if len(group)]
        places = np.where(grey, grey.cumsum(), grey.sum() + coloured.cumsum()) - 1
        self._places = places[fresh][fresh.cumsum() - 1]

    def resized(self, width: int, height: int) -> Pixels:
        old_height, old_width, _ = self._pixels.shape
        if old_height - height > max(_ROWS_FIRST * (old_width - width), 0):
            return _resized(_image(self._pixels[..., : self.channels]), width, height)
        distinct = np.empty((self._places.max() + 1, width, self.channels), np.uint8)
        start = 0
        for group in self._groups:
            done, place = _resized(group, width, group.height), distinct[start:][: group.height]
            if done.shape == place.shape:
                place[:] = done
            else:
                for channel in range(self.channels):  # Several times quicker than broadcasting.
                    place[..., channel] = done[..., 0]
            start += group.height
        rows = distinct[self._places]
        return rows if height == old_height else _resized(_image(rows), width, height)


def _have_colour(rows: Pixels) -> NDArray[np.bool_]:
    """Each byte is compared with the next, as NumPy is slow to step through one channel."""
    flat = rows.reshape(len(rows), -1)
    differs = flat[:, 1:] != flat[:, :-1]
    differs &= np.tile([True, True, False], rows.shape[1])[:-1]
    return np.asarray(differs.any(axis=1))


def _image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _resized(image: Image.Image, width: int, height: int) -> Pixels:
    return np.atleast_3d(np.asarray(image.resize((width, height), Image.Resampling.BICUBIC)))
