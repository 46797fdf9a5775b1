"""How a worker surveys a page."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ocrserve.document import Link, PageWarning
from ocrserve.ingest import files, slicing, soundness, upright, views
from ocrserve.ingest.drawing import Drawing
from ocrserve.ingest.geometry import Region, Turn
from ocrserve.ingest.glyphs import DIAGONAL
from ocrserve.ingest.ink import Ink
from ocrserve.ingest.ink_map import InkMap
from ocrserve.ingest.raster import Source, Target
from ocrserve.ingest.survey import Survey
from ocrserve.ingest.text_lines import text_lines
from ocrserve.ingest.upright import UprightPage
from ocrserve.witness import Line

MAX_SQUEEZE = 2
TOO_LONG = PageWarning(
    "page_too_long", "The page is too long to be read at full resolution. Send it in parts."
)


def survey(
    source: Source,
    number: int,
    target: Target,
    rotation: int | None = None,
    path: Path | None = None,
    model_input: bool = True,
    witness: bool = True,
) -> Survey:
    """`path` is an existing file in which the pixels may be kept."""
    page = upright.draw(source, number, target, rotation, witness)
    pixels, ink = page.pixels, page.ink
    tilt = Turn(page.rotation.after, 0)
    lines, ignored = _witness(source, page) if witness else ((), np.zeros((0, 5)))
    explained = np.reshape([line.box for line in lines], (-1, 4)) if witness else None
    drawing = Drawing(
        source, number, target, page.rotation, tilt, 1, path, model_input, explained, ignored
    )
    parts = [] if page.blank else parts_of(pixels, ink, target)
    only_view = None
    if parts == [Region(0, 0, *drawing.size)]:
        only_view = views.view_of(drawing, pixels, parts[0], ink)
    if parts and (model_input or only_view is None):
        drawing.keep(pixels)
    return Survey(
        *page.rotation.after,
        rotation=int(page.rotation.degrees),
        dpi=page.picture.dpi,
        warnings=page.picture.warnings + length_warnings(parts, target),
        ink=InkMap.of(Image.fromarray(pixels)),
        lines=lines,
        links=tuple(_placed(link, drawing, lines) for link in page.picture.links),
        bookmarks=page.picture.bookmarks,
        parts=tuple(part.box(tilt.after) for part in parts),
        drawing=drawing,
        only_view=only_view,
    )


def parts_of(pixels: np.ndarray, ink: Ink, target: Target) -> list[Region]:
    height, width = ink.full.shape
    if not slicing.is_strip(width, height, target.side):
        return [Region(0, 0, width, height)]
    return views.with_ink(pixels, slicing.strip_parts(ink, target.side))


def length_warnings(parts: list[Region], target: Target) -> tuple[PageWarning, ...]:
    sizes = (part.size for part in parts)
    squeezed = any(h > MAX_SQUEEZE * slicing.slice_height(w, target.side) for w, h in sizes)
    return (TOO_LONG,) if squeezed else ()


def _witness(source: Source, page: UprightPage) -> tuple[tuple[Line, ...], np.ndarray]:
    """The text layer's lines, and the glyphs that no reader should see, as `Drawing` has them."""
    layer = page.picture.layer
    if layer is None or not layer.shown.any():
        return (), np.zeros((0, 5))
    glyphs = layer.glyphs.moved(page.rotation.matrix)
    along = (glyphs.turn == page.rotation.degrees) & ~layer.microscopic
    aside = layer.shown & ~along
    if page.typeset and not (layer.shown & along).any():
        aside &= (glyphs.turn == DIAGONAL) | layer.microscopic  # It is all the page has.
    opacity = glyphs.colour[aside, 3] / 255
    levels = glyphs.colour[aside, :3] @ (0.299, 0.587, 0.114) * opacity + 255 * (1 - opacity)
    ignored = np.c_[glyphs.outline[aside] / (page.rotation.after * 2), levels]

    glyphs, shown = glyphs[along], layer.shown[along]
    sound = np.zeros(len(glyphs), bool)
    verdicts = files.opened(source).font_verdicts
    sound[shown] = soundness.sound(glyphs[shown], page.ink.full, verdicts)
    maths = soundness.is_maths(glyphs)
    glyphs.text[maths & ~sound] = ""  # Large brackets and their parts have no characters.
    return text_lines(glyphs, shown, sound | maths, maths, page.ink.full), ignored


def _placed(link: Link, drawing: Drawing, lines: tuple[Line, ...]) -> Link:
    left, top, right, bottom = box = drawing.tilt.forward(drawing.rotation.forward(link.box))
    words = [
        word.text
        for line in lines
        if top < (line.box[1] + line.box[3]) / 2 < bottom
        for word in line.words
        if word.box and left < (word.box[0] + word.box[2]) / 2 < right
    ]
    return replace(link, box=box, text=" ".join(words))
