"""What is known of a page before the model reads it. Boxes are on the straightened page."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ocrserve.boxes import WHOLE_PAGE
from ocrserve.document import Bookmark, Box, Link, PageWarning
from ocrserve.ingest.drawing import Drawing
from ocrserve.ingest.ink_map import InkMap
from ocrserve.ingest.raster import Slice
from ocrserve.ingest.unread import Coverage
from ocrserve.witness import Line, Witness


@dataclass(frozen=True, eq=False)
class View:
    """One box of a page, as each of its readers wants it."""

    slice: Slice
    unread: np.ndarray | None
    """Grey pixels of `slice.box` without the PDF's own text; None if no other writing is there."""


@dataclass(frozen=True, eq=False)
class Survey:
    """The page's pixels wait in a temporary file, which goes when this object does."""

    width: int
    """Of the upright page, before it was straightened."""
    height: int
    rotation: int
    """Degrees clockwise by which the page was turned to make it upright."""
    dpi: float | None
    warnings: tuple[PageWarning, ...]
    """Each says that something on the page is missing from the picture."""
    ink: InkMap
    lines: tuple[Line, ...]
    """The PDF's own text where it is visible and sound, from the top down."""
    rules: tuple[Box, ...]
    links: tuple[Link, ...]
    bookmarks: tuple[Bookmark, ...]
    parts: tuple[Box, ...]
    """What the model reads in one pass each, in reading order; none for a blank page."""
    drawing: Drawing
    only_view: View | None = None
    """That of a page with one part, made while the pixels were at hand."""
    original: "Survey | None" = None
    """The one that this was made from, which owns the file."""

    @property
    def tilt(self) -> float:
        """Degrees clockwise by which the upright page was turned further to straighten it."""
        return self.drawing.tilt.degrees

    @property
    def aspect(self) -> float:
        """The straightened page's width over its height."""
        width, height = self.drawing.tilt.after
        return width / height

    def witness(
        self, lines: Iterable[Line], area: Box = WHOLE_PAGE, complete: bool = True
    ) -> Witness:
        """The witness that has these lines of the page."""
        return Witness(tuple(lines), self.ink, self.aspect, area, complete, self.rules)

    def without_layer(self) -> "Survey":
        """The page as if it were a scan, for a second opinion from the line reader."""
        ignored = (self.drawing.coverage or Coverage()).ignored
        drawing = replace(self.drawing, coverage=Coverage(ignored=ignored))
        return replace(self, lines=(), drawing=drawing, only_view=None, original=self)

    def to_page(self, box: Box) -> Box:
        """The box around this one on the upright page."""
        return self.drawing.tilt.back(box)
