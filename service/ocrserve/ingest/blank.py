"""Whether a page is blank. In doubt it is not: a wrong "blank" loses the page silently."""

import cv2
import numpy as np
from PIL import Image

from ocrserve.ingest.ink import (
    CLEAR_CONTRAST,
    MAX_THRESHOLD,
    MIN_GLYPH,
    Ink,
    Shapes,
    find_lines,
    line_crop,
)
from ocrserve.lines import models

PLAIN_MARKS = 30
FAINT_CONTRAST = 16
"""Marks between this and clear ink count only if they read as text; show-through is mirrored."""
WELL_INSIDE = 0.08
PALE_SHARE = 0.9
MIRRORED_LINES = 3
MIRROR_LEAD = 0.1
TINT = 32
SMALLEST_PAGE = 300
"""A smaller image is a cutting, with no scanner edges."""
EDGE_BAND = 0.03
RIM_SAMPLES = 9
STREAK_ASPECT, STREAK_THICKNESS, STREAK_SHARE, STREAK_FILL = 25, 4, 0.2, 0.8
MIN_MARK_AREA = 6
DIRTY_SPECKS, FEW_SPECKS = 3, 10
FIBRE_SHARE = 0.012
"""On dirty paper, a mark shorter than this share of the width counts only if it can be read."""
LETTER_SPECKS = 2
TALLEST_LETTER = 3
WORD_LETTERS = 3
SPECKS_PER_MARK = 4
"""A mark must outweigh this many large specks for each tenfold of their number."""
FIGURE_SHARE = 0.005
DOUBTFUL_MARKS = 5
WORD_CONFIDENCE, LETTER_CONFIDENCE = 0.9, 0.98


def is_blank(image: Image.Image, survey: Ink) -> bool:
    """`survey` is the image's own; it settles all but nearly empty pages."""
    if min(image.size) < MIN_GLYPH:
        return True
    ghost = _show_through(survey)
    if not ghost and _is_plainly_written(survey):
        return False
    clear = ghost or CLEAR_CONTRAST
    inks = [Ink(survey.full, 1, clear)]
    # Yellow on white, or red on green, hardly shows in grey.
    for band in map(np.asarray, image.split()):
        least, most, *_ = cv2.minMaxLoc(cv2.subtract(band, survey.full, dtype=cv2.CV_16S))
        if most - least > TINT:
            inks.append(Ink(band, 1, clear))
    return not (any(map(_has_marks, inks)) or _has_figure(survey) or _has_legible_text(inks[0]))


def _is_plainly_written(ink: Ink) -> bool:
    shapes = ink.shapes
    height, width = ink.mask.shape
    inset = np.minimum(
        np.minimum(shapes.left, width - shapes.left) / width,
        np.minimum(shapes.top, height - shapes.top) / height,
    )
    marks = int(np.sum(~shapes.specks & ~_streaks(shapes) & (inset > WELL_INSIDE)))
    return marks >= max(PLAIN_MARKS, len(shapes.area) / 3) and (
        not _patches(ink).area.size or _has_marks(ink)
    )


def _show_through(ink: Ink) -> float | None:
    """The contrast that real ink must have, if the page's pale text reads only in a mirror."""
    contrast = ink.contrast[ink.mask.view(bool)]
    pale = contrast[contrast <= MAX_THRESHOLD]
    if len(pale) <= PALE_SHARE * len(contrast):
        return None
    crops = find_lines(ink)[0].crops(MIRRORED_LINES, models.RECOGNISER_ASPECT)
    if len(crops) < MIRRORED_LINES or models.read(crops[0]).confidence >= LETTER_CONFIDENCE:
        return None

    def confidence(*axes: int) -> float:
        return float(np.mean([models.read(np.flip(c, axes).copy()).confidence for c in crops]))

    # A back printed head to foot shows through flipped vertically.
    mirrored = max(confidence(1), confidence(0))
    if mirrored < WORD_CONFIDENCE or max(confidence(), confidence(0, 1)) > mirrored - MIRROR_LEAD:
        return None
    return MAX_THRESHOLD * 255 / max(ink.shade, 1)


def _has_marks(ink: Ink) -> bool:
    """Whether any clear ink is more than dust, streaks and the scanner's edges."""
    shapes = ink.shapes
    marks = ~shapes.specks & ~_streaks(shapes) & ~_at_edges(ink) & (shapes.area >= MIN_MARK_AREA)
    if not marks.any():
        return False
    dust = shapes.area[shapes.specks]
    if len(dust) < DIRTY_SPECKS:
        return True
    mask = shapes.mask(marks)
    words = _group(mask, shapes.length[marks])
    weights = np.bincount(words.labels[mask.view(bool)], minlength=len(words.area) + 1)[1:]
    # Specks touch by chance, and the more there are, the larger the clumps.
    clump = SPECKS_PER_MARK * np.log10(len(dust)) * np.percentile(dust, 95)
    heavy = weights >= (clump if len(dust) > FEW_SPECKS else 0)
    return bool((heavy & (words.length >= FIBRE_SHARE * min(mask.shape))).any())


def _group(mask: np.ndarray, lengths: np.ndarray) -> Shapes:
    gap = min(int(np.median(lengths)), min(mask.shape) // 20) | 1
    return Shapes.of(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((gap // 2 | 1, gap), "u1")))


def _streaks(shapes: Shapes) -> np.ndarray:
    """Long hairlines: folds, dirt on the scanner's glass, ruled paper."""
    long = shapes.length > np.maximum(
        STREAK_ASPECT * shapes.breadth, STREAK_SHARE * min(shapes.labels.shape)
    )
    solid = shapes.area > STREAK_FILL * shapes.length * shapes.breadth
    thin = shapes.area <= STREAK_THICKNESS * (shapes.width + shapes.height)
    page_wide = shapes.length >= max(min(shapes.labels.shape) / 2, SMALLEST_PAGE)
    return (long & (solid | thin)) | (thin & page_wide & _touches_border(shapes))


def _touches_border(shapes: Shapes) -> np.ndarray:
    height, width = shapes.labels.shape
    near = np.minimum(shapes.left, shapes.top)
    far = np.minimum(width - shapes.left - shapes.width, height - shapes.top - shapes.height)
    return np.minimum(near, far) == 0


def _patches(ink: Ink) -> Shapes:
    """Areas of another shade than the paper, too thick to be strokes."""
    return Shapes.of((abs(ink.paper - ink.shade) > ink.threshold()).view(np.uint8))


def _steps(ink: Ink) -> np.ndarray:
    """Where the paper's shade changes abruptly, as it does not under uneven light."""
    return cv2.morphologyEx(ink.paper, cv2.MORPH_GRADIENT, np.ones((3, 3), "u1")) > ink.threshold()


def _at_edges(ink: Ink) -> np.ndarray:
    """Shapes that come from the sheet's edge, or from the rim of the shadow around it."""
    shapes = ink.shapes
    height, width = ink.mask.shape
    if min(height, width) < SMALLEST_PAGE:
        return np.zeros(len(shapes.area), bool)
    patches = _patches(ink)
    shadow = patches.mask(_touches_border(patches))
    outline = cv2.dilate(shadow & _steps(ink), np.ones((RIM_SAMPLES,) * 2, np.uint8))
    rim = cv2.resize(outline, (width, height), interpolation=cv2.INTER_NEAREST).view(bool)
    band = int(EDGE_BAND * min(height, width))
    inner = np.zeros_like(rim)
    inner[band:-band, band:-band] = True
    inked = ink.mask.view(bool)

    def reaches(zone: np.ndarray) -> np.ndarray:
        return np.bincount(shapes.labels[inked & zone], minlength=len(shapes.area) + 1)[1:] > 0

    edge_like = _touches_border(shapes) | (shapes.length > 2 * band)
    return ~reaches(~rim) | (edge_like & ~reaches(inner & ~rim))


def _has_figure(ink: Ink) -> bool:
    """A large solid shape, such as a poster's letter, which the paper estimate absorbs."""
    patches = _patches(ink)
    large = ~_touches_border(patches) & (patches.area > FIGURE_SHARE * ink.paper.size)
    return bool((patches.mask(large) & _steps(ink)).any())


def _has_legible_text(ink: Ink) -> bool:
    """Gives the largest of the marks that were set aside, and faint ones, a chance to be read."""
    for contrast in (CLEAR_CONTRAST, FAINT_CONTRAST):
        shapes = Shapes.of(ink.above(contrast))
        marks = (shapes.length >= MIN_GLYPH) & ~_streaks(shapes)
        marks &= shapes.length < max(min(ink.mask.shape) / 2, SMALLEST_PAGE)
        if not marks.any():
            continue
        words = _group(shapes.mask(marks), shapes.length[marks])
        dust = shapes.area[shapes.specks]
        # Enlarged, any clump of dust reads as some digit.
        dirty = len(dust) >= DIRTY_SPECKS
        least = LETTER_SPECKS * np.percentile(dust, 95) if dirty else 0
        sizeable = np.flatnonzero((words.area >= least) & (words.length >= dirty * 2 * MIN_GLYPH))
        for index in sizeable[np.argsort(-words.area[sizeable])][:DOUBTFUL_MARKS]:
            if _reads(ink.full, words.box(index)):
                return True
    return False


def is_word(reading: models.Reading) -> bool:
    return reading.confidence >= WORD_CONFIDENCE and len(reading.letters) >= WORD_LETTERS


def _reads(grey: np.ndarray, box: tuple[int, int, int, int]) -> bool:
    """Either way up, and no worse than in a mirror."""
    left, top, right, bottom = box
    if bottom - top > TALLEST_LETTER * (right - left):
        width = grey.shape[1]
        grey, box = np.rot90(grey), (top, width - right, bottom, width - left)
    crop = line_crop(grey, box, models.RECOGNISER_ASPECT)
    for view in (crop, np.rot90(crop, 2)):
        reading = models.read(view.copy())
        if reading.confidence >= LETTER_CONFIDENCE:
            return True
        if is_word(reading):
            mirrored = (models.read(np.flip(view, axis).copy()) for axis in (0, 1))
            return all(each.confidence <= reading.confidence for each in mirrored)
    return False
