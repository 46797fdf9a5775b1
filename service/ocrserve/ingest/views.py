"""What a worker cuts from a page that has been drawn."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ocrserve.document import Box
from ocrserve.ingest import slicing
from ocrserve.ingest.blank import is_blank
from ocrserve.ingest.drawing import Drawing
from ocrserve.ingest.geometry import Region
from ocrserve.ingest.ink import Ink
from ocrserve.ingest.leaders import wipe_leaders
from ocrserve.ingest.raster import Slice, Target
from ocrserve.ingest.slicing import MAX_SLICE_ASPECT
from ocrserve.ingest.survey import View

MIN_SLICE_SIDE = 64
JPEG_QUALITY = 88
MAX_JPEG_SIDE = 65_000


def view(drawing: Drawing, box: Box) -> View:
    return view_of(drawing, *drawing.cut(box))


def view_of(drawing: Drawing, pixels: np.ndarray, region: Region, ink: Ink | None = None) -> View:
    """`pixels` lie at `region`; `ink` is theirs, if it is at hand."""
    pixels, seen = padded(pixels, region, drawing.target)
    part = slice_of(pixels, seen, drawing.size, drawing.target if drawing.model_input else None)
    if drawing.coverage is None:
        return View(part, None)
    if ink is None or seen != region:
        ink = Ink(pixels)
    unread = drawing.coverage.unread(ink, seen, drawing.size)
    return View(part, None if unread is None else wipe_leaders(unread, ink))


def padded(pixels: np.ndarray, region: Region, target: Target) -> tuple[np.ndarray, Region]:
    """A sliver gets a margin of paper, since the model's preprocessing would distort it."""
    least = max(MIN_SLICE_SIDE, min(max(region.size), 2 * target.side) // MAX_SLICE_ASPECT)
    if min(region.size) >= least:
        return pixels, region
    width, height = (max(length, least) for length in region.size)
    across, down = (width - pixels.shape[1]) // 2, (height - pixels.shape[0]) // 2
    canvas = np.full((height, width, *pixels.shape[2:]), np.median(pixels, (0, 1)), np.uint8)
    canvas[down : down + pixels.shape[0], across : across + pixels.shape[1]] = pixels
    left, top = region.left - across, region.top - down
    return canvas, Region(left, top, left + width, top + height)


def slice_of(
    pixels: np.ndarray, region: Region, size: tuple[int, int], target: Target | None
) -> Slice:
    left, top, right, bottom = region.box(size)
    image: object = None
    if target:
        image = target.tiler(pixels) if target.views else Image.fromarray(pixels).convert("RGB")
    return Slice(top, bottom, *region.size, image, left, right)


def split(drawing: Drawing, box: Box) -> tuple[Box, ...]:
    pixels, region = drawing.cut(box)
    pieces = with_ink(pixels, slicing.split(Ink(pixels)))
    return tuple(piece.shifted(region.left, region.top).box(drawing.size) for piece in pieces)


def with_ink(pixels: np.ndarray, regions: list[Region]) -> list[Region]:
    """The regions that are not blank; if there are none, the whole."""
    inked = []
    for region in regions:
        part = np.ascontiguousarray(pixels[region.slices])
        if not is_blank(part, Ink(part)):
            inked.append(region)
    return inked or [Region(0, 0, pixels.shape[1], pixels.shape[0])]


def figures(drawing: Drawing, boxes: Sequence[Box], max_side: int | None) -> list[bytes]:
    return [jpeg(Image.fromarray(drawing.cut(box)[0]), max_side) for box in boxes]


def jpeg(image: Image.Image, max_side: int | None) -> bytes:
    image = image.convert("RGB")
    image.thumbnail((min(max_side or MAX_JPEG_SIDE, MAX_JPEG_SIDE),) * 2)
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=JPEG_QUALITY)
    return stream.getvalue()
