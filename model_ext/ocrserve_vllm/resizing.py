"""Exactly Pillow's resizing, with less work on a page of print."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]

_ROWS_FIRST = 1.5
"""Pillow may start with the columns, which rounds differently, if a picture loses more rows than
this for each column that it loses."""


def as_pixels(image: Image.Image | Pixels) -> Pixels:
    """Grey or RGB."""
    if isinstance(image, Image.Image):
        return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    return image


class Resizer:
    """Pillow resizes each row and each channel by itself, and then the columns.

    So a row that repeats the one above needs no work, and one without colour needs a third.
    """

    def __init__(self, pixels: Pixels, resample: Image.Resampling) -> None:
        self._resample = resample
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
            return self._resized(_image(self._pixels[..., : self.channels]), width, height)
        distinct = np.empty((self._places.max() + 1, width, self.channels), np.uint8)
        start = 0
        for group in self._groups:
            done = self._resized(group, width, group.height)
            place = distinct[start:][: group.height]
            if done.shape == place.shape:
                place[:] = done
            else:
                for channel in range(self.channels):  # Several times quicker than broadcasting.
                    place[..., channel] = done[..., 0]
            start += group.height
        rows = distinct[self._places]
        return rows if height == old_height else self._resized(_image(rows), width, height)

    def _resized(self, image: Image.Image, width: int, height: int) -> Pixels:
        return np.atleast_3d(np.asarray(image.resize((width, height), self._resample)))


def _have_colour(rows: Pixels) -> NDArray[np.bool_]:
    """Each byte is compared with the next, as NumPy is slow to step through one channel."""
    flat = rows.reshape(len(rows), -1)
    differs = flat[:, 1:] != flat[:, :-1]
    differs &= np.tile([True, True, False], rows.shape[1])[:-1]
    return np.asarray(differs.any(axis=1))


def _image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
