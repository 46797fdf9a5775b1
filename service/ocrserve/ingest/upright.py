"""A page drawn, checked for being blank, turned upright and straightened."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from ocrserve.errors import PageError
from ocrserve.ingest import files
from ocrserve.ingest.blank import is_blank
from ocrserve.ingest.drawing import turned, warped
from ocrserve.ingest.geometry import Turn
from ocrserve.ingest.glyphs import DIAGONAL
from ocrserve.ingest.ink import MAX_THRESHOLD, Ink
from ocrserve.ingest.orientation import find_rotation
from ocrserve.ingest.picture import DAMAGED_PAGE, Picture
from ocrserve.ingest.pixels import BLACK, WHITE
from ocrserve.ingest.raster import Source, Target
from ocrserve.ingest.text_layer import TextLayer
from ocrserve.ingest.tilt import find_tilt
from ocrserve.ingest.unread import NO_BOXES, has_writing, painted_out

SPARSE_SHARE = 0.002
"""A page with less ink than this is searched for damage."""


@dataclass(frozen=True)
class UprightPage:
    picture: Picture
    """As the file shows it."""
    rotation: Turn
    tilt: Turn
    pixels: np.ndarray
    ink: Ink
    blank: bool
    typeset: bool
    """The PDF's own text is the body of the page, and not a stamp on a scan."""


def draw(
    source: Source,
    number: int,
    target: Target,
    rotation: int | None,
    *,
    witness: bool,
    straighten: bool,
) -> UprightPage:
    with files.with_page(source, number) as file:
        picture = file.picture(number, target.side, witness)
    pixels, layer = picture.pixels, picture.layer
    ink = Ink(pixels, grey=picture.grey)
    has_text = layer is not None and bool(layer.shown.any())
    blank = not has_text and is_blank(pixels, ink)
    if blank or np.count_nonzero(ink.mask) < SPARSE_SHARE * ink.mask.size:
        picture = _checked_for_damage(source, number, picture, blank)
    typeset = layer is not None and has_text and _is_typeset(layer, ink)
    degrees = 0.0
    if layer and typeset:
        rotation = _typeset_rotation(layer, ink) if rotation is None else rotation
    elif not blank:
        scan = (
            Ink(painted_out(ink.full, NO_BOXES, layer.marks(layer.shown)))
            if layer and has_text
            else ink
        )
        if straighten and _has_most_print(scan, ink):
            degrees = find_tilt(scan)
        if rotation is None:
            rotation = find_rotation(_levelled(scan, degrees)) or 0
    quarters = Turn(picture.size, rotation or 0)
    tilt = Turn(quarters.after, degrees)
    faded = not blank and not has_text and np.ptp(ink.grey) < MAX_THRESHOLD
    if rotation or degrees or faded:
        image = _at_full_contrast(pixels) if faded else picture.image
        pixels = np.asarray(turned(image, rotation or 0))
        pixels = warped(pixels, tilt.matrix, tilt.after) if degrees else pixels
        ink = Ink(pixels)
    return UprightPage(picture, quarters, tilt, pixels, ink, blank, typeset)


def _checked_for_damage(source: Source, number: int, picture: Picture, blank: bool) -> Picture:
    damage = files.opened(source).damage(number)
    if damage and damage not in picture.warnings:
        picture = replace(picture, warnings=(*picture.warnings, damage))
    for warning in picture.warnings:
        if blank and warning.code == DAMAGED_PAGE:
            raise PageError("unreadable_page", warning.message)
    return picture


def _is_typeset(layer: TextLayer, ink: Ink) -> bool:
    glyphs = layer.glyphs[layer.shown]
    if (glyphs.turn == DIAGONAL).all():
        return False
    return not (layer.on_scan and has_writing(ink, glyphs.outline))


def _has_most_print(scan: Ink, page: Ink) -> bool:
    """A slide's typed text is not to be tilted for the sake of the picture behind it."""
    return scan is page or 2 * cv2.countNonZero(scan.glyphs[0]) > cv2.countNonZero(page.glyphs[0])


def _typeset_rotation(layer: TextLayer, ink: Ink) -> int:
    """The text is taken at its word that a page is upright; to turn it, the pixels go first."""
    turns = layer.glyphs.turn[layer.shown]
    stated = int(np.bincount(turns[turns != DIAGONAL]).argmax())
    found = find_rotation(ink) if stated else 0
    return stated if found is None else found


def _levelled(ink: Ink, degrees: float) -> Ink:
    turn = Turn(ink.grey.shape[::-1], degrees)
    return Ink(warped(ink.grey, turn.matrix, turn.after), step=1) if degrees else ink


def _at_full_contrast(pixels: np.ndarray) -> Image.Image:
    """One stretch for all channels, so that ink which differs only in hue is kept."""
    stretched = cv2.normalize(pixels, np.empty_like(pixels), BLACK, WHITE, cv2.NORM_MINMAX)
    return Image.fromarray(stretched)
