"""One page's invisible text: which of its blocks need it, and where each word goes."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from ocrserve.document import Box, Page
from ocrserve.render.maths import searchable_maths
from ocrserve.render.pdf.breaks import text_width
from ocrserve.render.pdf.flow import Word, fits, flow
from ocrserve.render.pdf.font import ASCENT
from ocrserve.render.pdf.ink import (
    Line,
    Pixels,
    Rect,
    find_columns,
    find_lines,
    ink_mask,
    page_side,
)
from ocrserve.render.text import block_text

_WHOLE_PAGE = (0.0, 0.0, 1.0, 1.0)
_PRESENT = 0.5
"""A passage is already in the PDF if this share of it is."""
_SHINGLE = 12
_LEADING = 1.25
_MAX_EVEN_SIZE = 0.03
_MIN_BOX_PIXELS = 4


class Passage(NamedTuple):
    text: str
    boxes: tuple[Box, ...]


@dataclass(frozen=True)
class Frame:
    """Where the upright page lies in a PDF page's own coordinates."""

    box: tuple[float, float, float, float]
    """Left, bottom, right and top of what is shown."""
    turn: int
    """Degrees clockwise that make it upright: the page's `/Rotate` and ours together."""

    def point(self, x: float, y: float) -> tuple[float, float]:
        """From fractions of the upright page, counted from its top-left corner."""
        for _ in range(self.turn % 360 // 90):
            x, y = y, 1 - x
        left, bottom, right, top = self.box
        return left + x * (right - left), top - y * (top - bottom)

    def rectangle(self, box: Box) -> tuple[float, float, float, float]:
        xs, ys = zip(self.point(*box[:2]), self.point(*box[2:]), strict=True)
        return min(xs), min(ys), max(xs), max(ys)


@dataclass(frozen=True)
class Layer:
    """Words in pixels of the upright page. Kept in a file, so that a long document is not held."""

    matrix: tuple[float, ...]
    """From those pixels to the PDF page's coordinates."""
    words: list[Word]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps([self.matrix, self.words]), encoding="ascii")

    @classmethod
    def load(cls, path: Path) -> Self:
        matrix, words = json.loads(path.read_text(encoding="ascii"))
        return cls(tuple(matrix), [Word(*word) for word in words])


def passages(page: Page) -> list[Passage]:
    """The page's text, headers and footers too. Blocks that share their boxes are one passage."""
    texts: dict[tuple[Box, ...], list[str]] = {}
    for block in page.blocks:
        if text := block_text(block, searchable_maths).strip():
            texts.setdefault(block.boxes, []).append(text)
    return [Passage("\n".join(parts), boxes) for boxes, parts in texts.items()]


def missing(candidates: Sequence[Passage], own_text: Callable[[Box], str]) -> list[Passage]:
    """The passages that the PDF does not have as text; `own_text` gives what it has in a box.

    Passage by passage, because a scan often has a stamp or a page number as its only text.
    """
    page = _letters(own_text(_WHOLE_PAGE))
    if not page:
        return list(candidates)
    shingles = set(_shingles(page))

    def present(passage: Passage) -> bool:
        letters = _letters(passage.text)
        there = sum(len(_letters(own_text(box))) for box in passage.boxes or [_WHOLE_PAGE])
        if there >= _PRESENT * len(letters) or letters in page:
            return True
        # The model may have misplaced the box.
        return sum(part in shingles for part in _shingles(letters)) > _PRESENT * len(letters)

    return [passage for passage in candidates if not present(passage)]


def lay_out(wanted: Sequence[Passage], page: Page, upright: Image.Image, frame: Frame) -> Layer:
    pixels = np.asarray(upright.convert("L"))
    words: list[Word] = []
    for passage in wanted:
        boxes = [_in_pixels(box, pixels) for box in passage.boxes] or _unclaimed(page, pixels)
        lines = [line for box in boxes for line in find_lines(pixels, box)]
        if not fits(passage.text, lines):
            lines = list(_even_lines(passage.text, boxes, page_side(pixels) * _MAX_EVEN_SIZE))
        words += flow(passage.text, lines)
    x, y = frame.point(0, 0)
    across, down = frame.point(1 / upright.width, 0), frame.point(0, 1 / upright.height)
    return Layer((across[0] - x, across[1] - y, down[0] - x, down[1] - y, x, y), words)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _shingles(letters: str) -> Iterator[str]:
    return (letters[start : start + _SHINGLE] for start in range(len(letters) - _SHINGLE + 1))


def _in_pixels(box: Box, pixels: Pixels) -> Rect:
    height, width = pixels.shape
    left = max(min(round(box[0] * width), width - _MIN_BOX_PIXELS), 0)
    top = max(min(round(box[1] * height), height - _MIN_BOX_PIXELS), 0)
    right, bottom = round(box[2] * width), round(box[3] * height)
    return left, top, max(right, left + _MIN_BOX_PIXELS), max(bottom, top + _MIN_BOX_PIXELS)


def _unclaimed(page: Page, pixels: Pixels) -> list[Rect]:
    """For text without a box: the ink that is in no block's box."""
    mask = ink_mask(pixels)
    for box in (box for block in page.blocks for box in block.boxes):
        left, top, right, bottom = _in_pixels(box, pixels)
        mask[top:bottom, left:right] = False
    whole = _in_pixels(_WHOLE_PAGE, pixels)
    return [box for box in find_columns(mask, whole) if box[3] - box[1] > _MIN_BOX_PIXELS] or [
        whole
    ]


def _even_lines(text: str, boxes: Sequence[Rect], max_size: float) -> Iterator[Line]:
    """Where the ink shows no lines that suit the text: as many as fill the boxes."""
    area = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)
    size = math.sqrt(area / (text_width(text) * _LEADING))
    for left, top, right, bottom in boxes:
        count = max(round((bottom - top) / (size * _LEADING)), 1)
        pitch = (bottom - top) / count
        height = min(pitch / _LEADING, max_size)
        for index in range(count):
            baseline = top + (index + 0.5) * pitch + (ASCENT - 0.5) * height
            yield Line(baseline, height, 0.0, ((left, right),))
