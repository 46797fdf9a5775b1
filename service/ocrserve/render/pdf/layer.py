"""One page's invisible text, in the PDF page's own coordinates."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from ocrserve import boxes
from ocrserve.document import Box, Page
from ocrserve.render.pdf.font import is_wide
from ocrserve.render.pdf.passages import PdfPassage
from ocrserve.render.pdf.placement import TextRun, place

_PAGE_MARGIN = 0.05
"""Text whose place is unknown keeps this far from the page's edges."""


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
        return boxes.union([self.point(*box[:2]) * 2, self.point(*box[2:]) * 2])

    @property
    def size(self) -> tuple[float, float]:
        """Of the upright page, in points."""
        width, height = boxes.width(self.box), boxes.height(self.box)
        return (height, width) if self.turn % 180 else (width, height)

    @property
    def matrix(self) -> tuple[float, ...]:
        """From points of the upright page, counted from its top-left corner."""
        (x, y), (width, height) = self.point(0, 0), self.size
        across, down = self.point(1 / width, 0), self.point(0, 1 / height)
        return across[0] - x, across[1] - y, down[0] - x, down[1] - y, x, y


class Placed(NamedTuple):
    matrix: tuple[float, ...]
    runs: list[TextRun]


@dataclass(frozen=True)
class Layer:
    """Kept in a file, so that a long document is not held."""

    passages: list[Placed]
    supersedes: bool = False
    """The page's own text is to be kept from extractors."""

    def save(self, path: Path) -> None:
        path.write_text(json.dumps([self.passages, self.supersedes]), encoding="ascii")

    @classmethod
    def load(cls, path: Path) -> Self:
        placed, supersedes = json.loads(path.read_text(encoding="ascii"))
        return cls(
            [Placed(tuple(m), [TextRun(*run) for run in runs]) for m, runs in placed], supersedes
        )


def lay_out(wanted: Sequence[PdfPassage], page: Page, frame: Frame) -> list[Placed]:
    return [_place(passage, passage.boxes or [_free_band(page)], frame) for passage in wanted]


def _place(passage: PdfPassage, within: Sequence[Box], frame: Frame) -> Placed:
    vertical = _is_vertical(passage)
    if vertical:  # Laid out as lines, on the page turned anticlockwise.
        frame = replace(frame, turn=frame.turn + 270)
    width, height = frame.size

    def in_points(box: Box) -> Box:
        left, top, right, bottom = (box[1], 1 - box[2], box[3], 1 - box[0]) if vertical else box
        return left * width, top * height, right * width, bottom * height

    tokens = [token._replace(box=token.box and in_points(token.box)) for token in passage.tokens]
    return Placed(frame.matrix, place(tokens, [in_points(box) for box in within]))


def _is_vertical(passage: PdfPassage) -> bool:
    """Whether most Chinese or Japanese characters stand below the one before."""
    steps = [
        not boxes.on_one_baseline(one.box, other.box)
        for one, other in pairwise(passage.tokens)
        if one.box and other.box and not one.spaced and is_wide(one.text[0])
    ]
    return 2 * sum(steps) > len(steps)


def _free_band(page: Page) -> Box:
    """For text without any box: the tallest band of the page that no other text takes."""
    taken = (box for b in page.blocks for box in (*b.boxes, *(word.box for word in b.words)) if box)
    start, end = _PAGE_MARGIN, 1 - _PAGE_MARGIN
    reached, bands = start, []
    for top, bottom in [*sorted(box[1::2] for box in taken), (end, end)]:
        bands.append((start, reached, end, top))
        reached = max(reached, bottom)
    band = max(bands, key=boxes.height)
    return band if boxes.height(band) > _PAGE_MARGIN else (start, end, end, 1.0)
