"""How a worker surveys a page."""

from dataclasses import replace
from pathlib import Path

from ocrserve.document import Link, PageWarning
from ocrserve.ingest import slicing, upright, views
from ocrserve.ingest.drawing import Drawing
from ocrserve.ingest.geometry import Region
from ocrserve.ingest.ink_map import InkMap
from ocrserve.ingest.raster import Source, Target
from ocrserve.ingest.rules import find_rules
from ocrserve.ingest.small_print import magnification
from ocrserve.ingest.survey import Survey
from ocrserve.ingest.typed_text import typed_text
from ocrserve.witness import Line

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
    page = upright.draw(source, number, target, rotation, witness=witness, straighten=True)
    pixels, ink, tilt = page.pixels, page.ink, page.tilt
    parts = parts_of(page, target)
    warnings = page.picture.warnings + length_warnings(parts, target)
    lines, coverage = typed_text(page) if witness else ((), None)
    zoom = 1.0
    if len(parts) == 1 and (times := magnification(source, number, target, page)) > 1:
        length = max(page.rotation.before)
        parts = slicing.sheet_parts(ink, length / times, (line.box for line in lines)) or parts
        parts = parts if page.typeset else views.with_ink(pixels, parts)
        zoom = max(times * target.side / length, 1)
    drawing = Drawing(
        source, number, target, page.rotation, tilt, zoom, path, model_input, coverage
    )
    only_view = None
    if parts == [Region(0, 0, *tilt.after)] and zoom == 1:
        only_view = views.view_of(drawing, pixels, parts[0], ink)
    if parts and zoom == 1 and (model_input or only_view is None):
        drawing.keep(pixels)
    return Survey(
        *page.rotation.after,
        rotation=int(page.rotation.degrees),
        dpi=page.picture.dpi,
        warnings=warnings,
        ink=InkMap.from_ink(page.ink),
        lines=lines,
        rules=find_rules(ink) if witness else (),
        links=tuple(_placed(link, drawing, lines) for link in page.picture.links),
        bookmarks=page.picture.bookmarks,
        parts=tuple(part.box(tilt.after) for part in parts),
        drawing=drawing,
        only_view=only_view,
    )


def parts_of(page: upright.UprightPage, target: Target) -> list[Region]:
    if page.blank:
        return []
    height, width = page.ink.full.shape
    if not slicing.is_strip(width, height, target.side):
        return [Region(0, 0, width, height)]
    return views.with_ink(page.pixels, slicing.strip_parts(page.ink, target.side))


def length_warnings(parts: list[Region], target: Target) -> tuple[PageWarning, ...]:
    """A strip's slices are strips themselves if it would need too many."""
    squeezed = any(slicing.is_too_tall(*part.size, target.side) for part in parts)
    return (TOO_LONG,) if squeezed else ()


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
