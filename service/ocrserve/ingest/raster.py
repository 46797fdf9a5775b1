"""What goes to the rasteriser processes, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ocrserve.document import Box, PageWarning
from ocrserve.ingest.ink_map import InkMap
from ocrserve_vllm.preprocess import engine_input
from ocrserve_vllm.resizing import Pixels


@dataclass(frozen=True)
class Source:
    path: Path
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class SourceInfo:
    kind: str
    """`pdf`, `png`, `jpeg`, `tiff` and so on, known by the bytes."""
    page_count: int


@dataclass(frozen=True)
class Target:
    """How the model wants its pages."""

    side: int
    """The longest side of an A4 page at the model's pixel budget."""
    views: bool = False
    """Tile for the plugin here, instead of sending a plain image."""
    tiler: Callable[[Pixels], object] = engine_input


@dataclass(frozen=True)
class Slice:
    """A band of the upright page that the model reads in one pass."""

    top: float
    bottom: float
    width: int
    height: int
    image: Any
    """An RGB Pillow image, or the plugin's tiled input where `Target.views`."""
    left: float = 0.0
    right: float = 1.0

    @property
    def box(self) -> Box:
        return self.left, self.top, self.right, self.bottom


@dataclass(frozen=True)
class Raster:
    width: int
    height: int
    rotation: int
    """Degrees clockwise by which the page was turned to make it upright."""
    slices: tuple[Slice, ...]
    """The bands with ink, in reading order; none for a blank page."""
    ink: InkMap
    text_layer: str = ""
    """The PDF's own text on this page."""
    warnings: tuple[PageWarning, ...] = ()
    """Each says that something on the page is missing from the image."""
    dpi: float | None = None
    """Of these pixels; None if the file gives no plausible resolution."""
