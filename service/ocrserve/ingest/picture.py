"""A page as its file shows it, and how many pixels it gets."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from ocrserve.document import Bookmark, Link, PageWarning
from ocrserve.ingest.text_layer import TextLayer

PAGE_ASPECT = math.sqrt(2)
STRIP_ASPECT = 1.5 * PAGE_ASPECT
"""Anything longer for its width is a strip, and is read in page-shaped slices."""
MAX_STRIP_PAGES = 24
MAX_LENGTH = 200_000
DAMAGED_PAGE = "damaged_page"


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    """Square ones; RGB, or grey if it has no colour, which is a third of the work."""
    dpi: float | None = None
    layer: TextLayer | None = None
    warnings: tuple[PageWarning, ...] = ()
    links: tuple[Link, ...] = ()
    bookmarks: tuple[Bookmark, ...] = ()
    full_scale: float = 1
    """How much larger the page could be drawn and still show more."""
    grey: np.ndarray | None = None
    """The pixels in grey, if they were needed already."""

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @cached_property
    def image(self) -> Image.Image:
        return Image.fromarray(self.pixels)


def budget_scale(width: float, height: float, side: float) -> float:
    """The factor that gives a page the longest side `side`, and a strip such a page's width."""
    short, long = sorted((width, height))
    if long <= STRIP_ASPECT * short:
        return side / long
    by_area = math.sqrt(MAX_STRIP_PAGES * side * side / PAGE_ASPECT / (short * long))
    return min(side / PAGE_ASPECT / short, by_area, MAX_LENGTH / long)
