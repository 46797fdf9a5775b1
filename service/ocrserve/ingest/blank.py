"""Whether a page is blank. In doubt it is not: a wrong "blank" loses the page silently.

A large mark is content. A small or faint one, among dust or at the sheet's edge, must be legible.
"""

import cv2
import numpy as np

from ocrserve.ingest.ink import (
    CLEAR_CONTRAST,
    FAINT_CONTRAST,
    MAX_THRESHOLD,
    MIN_GLYPH,
    RULE_ASPECT,
    Ink,
    Shapes,
    find_lines,
    grown,
    line_crop,
)
from ocrserve.lines import models

MARK_SHARE = 0.025
"""Of the page's width: the length of a large mark, and the band that a scanner's edges take up."""
SMALLEST_PAGE = 300
"""In pixels. A smaller image is a cutting, with no scanner's edges."""
MARKS_READ = 5
WORD_CONFIDENCE, LETTER_CONFIDENCE = 0.9, 0.98
TALLEST_LETTER = 3


def is_blank(pixels: np.ndarray, ink: Ink) -> bool:
    """`ink` is that of the pixels; it settles all but nearly empty pages."""
    if min(ink.full.shape) < MIN_GLYPH:
        return True
    clear = MAX_THRESHOLD * 255 / max(ink.shade, 1) if _shows_through(ink) else CLEAR_CONTRAST
    if _has_figure(ink) or _has_marks(ink, clear, clean=False):
        return False
    fine = ink if ink.step == 1 else Ink(pixels, step=1)
    faint = Shapes.of(fine.above(FAINT_CONTRAST))
    if _has_marks(fine, clear, clean=not _longest_clump(faint)):
        return False
    if any(map(_is_legible, _largest_marks(fine.full, fine.shapes))):
        return False
    crops = _largest_marks(fine.full, faint)
    return not any(map(_is_legible, crops)) or _is_mirrored(crops)


def is_word(reading: models.Recognition) -> bool:
    return reading.confidence >= WORD_CONFIDENCE and len(reading.letters) > 1


def has_words(ink: Ink, size: float) -> bool:
    """Whether any of a few of the longest lines reads as a word, across the page or up it."""
    found = find_lines(ink, max(size / ink.step, MIN_GLYPH))
    across, down = (lines.crops(MARKS_READ, models.RECOGNISER_ASPECT) for lines in found)
    return any(is_word(_read(crop)) for crop in across) or any(
        is_word(_read(crop, 0, 1)) for crop in down
    )


def _shows_through(ink: Ink) -> bool:
    """Whether the page's print is pale, and reads only in a mirror."""
    contrast = ink.contrast[ink.mask.view(bool)]
    if not contrast.size or np.mean(contrast > MAX_THRESHOLD) > 0.1:
        return False
    crops = find_lines(ink)[0].crops(MARKS_READ, models.RECOGNISER_ASPECT)
    return _is_mirrored(crops)


def _is_mirrored(crops: list[np.ndarray]) -> bool:
    """Whether most of several marks read in a mirror, and twice as many as read without one."""

    def words(*flipped: int) -> int:
        return sum(is_word(_read(crop, *flipped)) for crop in crops)

    if len(crops) < MARKS_READ or 2 * (plain := words()) > len(crops):
        return False
    # A back printed head to foot shows through flipped vertically.
    mirrored = max(words(1), words(0))
    return 2 * mirrored > len(crops) and mirrored >= 2 * max(plain, words(0, 1))


def _has_marks(ink: Ink, contrast: float, clean: bool) -> bool:
    """Whether the ink is more than dust, streaks and edges; on `clean` paper, however small."""
    shapes = ink.shapes if contrast == CLEAR_CONTRAST else Shapes.of(ink.above(contrast))
    marks = ~shapes.specks & ~_streaks(shapes)
    if marks.any():
        marks &= ~_at_edges(ink, shapes)
    if clean or not marks.any():
        return bool(marks.any())
    large = max(_longest_clump(shapes), MARK_SHARE * min(ink.mask.shape))
    return bool((_words(shapes, marks).length > large).any())


def _longest_clump(shapes: Shapes) -> float:
    """What specks of dust may make by touching; 0 on clean paper. A punched hole is no dust."""
    dust = shapes.length[shapes.specks & (shapes.length < 3 * MIN_GLYPH)]
    return 1.5 * float(np.percentile(dust, 95)) if len(dust) > 2 else 0


def _words(shapes: Shapes, chosen: np.ndarray) -> Shapes:
    gap = min(int(np.median(shapes.length[chosen])), RULE_ASPECT) | 1
    bridge = np.ones((gap // 2 | 1, gap), np.uint8)
    return Shapes.of(cv2.morphologyEx(shapes.mask(chosen), cv2.MORPH_CLOSE, bridge))


def _streaks(shapes: Shapes) -> np.ndarray:
    """Long hairlines: folds, dirt on the scanner's glass, ruled paper."""
    long = shapes.length > RULE_ASPECT * shapes.breadth
    page_wide = shapes.length >= max(min(shapes.labels.shape) / 2, SMALLEST_PAGE)
    thin = shapes.area < MIN_GLYPH * (shapes.width + shapes.height)
    return thin & (long | page_wide & _touches_border(shapes)) & (shapes.length > SMALLEST_PAGE)


def _touches_border(shapes: Shapes) -> np.ndarray:
    height, width = shapes.labels.shape
    near = np.minimum(shapes.left, shapes.top)
    far = np.minimum(width - shapes.left - shapes.width, height - shapes.top - shapes.height)
    return np.minimum(near, far) == 0


def _patches(ink: Ink) -> tuple[Shapes, np.ndarray]:
    """Areas of another shade than the paper, too thick to be strokes; and where shades meet.

    Under uneven light the shade changes too, but not abruptly.
    """
    steps = cv2.morphologyEx(ink.paper, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    patches = abs(ink.paper - ink.shade) > ink.threshold()
    return Shapes.of(patches.view(np.uint8)), steps > ink.threshold()


def _at_edges(ink: Ink, shapes: Shapes) -> np.ndarray:
    """Shapes that come from the sheet's edge, or from the rim of the shadow around it."""
    height, width = ink.mask.shape
    if min(height, width) * ink.step < SMALLEST_PAGE:
        return np.zeros(len(shapes.area), bool)
    patches, steps = _patches(ink)
    rim = grown(patches.mask(_touches_border(patches)) & steps, pixels=4)
    rim = cv2.resize(rim, (width, height), interpolation=cv2.INTER_NEAREST)
    band = int(MARK_SHARE * min(height, width)) + 1
    inside = np.pad(rim[band:-band, band:-band] == 0, band) & shapes.source.view(bool)
    return np.bincount(shapes.labels[inside], minlength=len(shapes.area) + 1)[1:] == 0


def _has_figure(ink: Ink) -> bool:
    """A large solid shape, such as a poster's letter, which the paper estimate absorbs."""
    patches, steps = _patches(ink)
    large = ~_touches_border(patches) & (patches.length > 4 * MARK_SHARE * min(ink.paper.shape))
    return bool((patches.mask(large) & steps).any())


def _largest_marks(grey: np.ndarray, shapes: Shapes) -> list[np.ndarray]:
    """Pictures of those that were set aside, to give them a chance to be read."""
    marks = (shapes.length >= MIN_GLYPH) & (shapes.length < SMALLEST_PAGE)
    if not marks.any():
        return []
    words, clump = _words(shapes, marks), _longest_clump(shapes)
    # Enlarged, any clump of dust reads as some digit.
    sizeable = np.flatnonzero(words.length >= (clump and max(clump, 2 * MIN_GLYPH)))
    largest = sizeable[np.argsort(-words.area[sizeable])][:MARKS_READ]
    return [_lying_crop(grey, words.box(index)) for index in largest]


def _lying_crop(grey: np.ndarray, box: tuple[int, int, int, int]) -> np.ndarray:
    left, top, right, bottom = box
    if bottom - top > TALLEST_LETTER * (right - left):
        width = grey.shape[1]
        grey, box = np.rot90(grey), (top, width - right, bottom, width - left)
    return line_crop(grey, box, models.RECOGNISER_ASPECT)


def _is_legible(crop: np.ndarray) -> bool:
    """Either way up, and no worse than in a mirror."""
    for axes in ((), (0, 1)):
        reading = _read(crop, *axes)
        if reading.confidence >= LETTER_CONFIDENCE:
            return True
        if is_word(reading):
            return all(_read(crop, axis).confidence <= reading.confidence for axis in (0, 1))
    return False


def _read(crop: np.ndarray, *flipped: int) -> models.Recognition:
    return models.read(np.flip(crop, flipped).copy())
