"""Whether a page is blank. In doubt it is not: a wrong "blank" loses the page silently."""

import cv2
import numpy as np
from PIL import Image

from ocrserve.ingest import line_models
from ocrserve.ingest.ink import CLEAR_CONTRAST, MIN_GLYPH, Ink, Shapes, line_crop

PLAIN_MARKS = 30
FAINT_CONTRAST = 16
"""Marks between this and clear ink count only if they read as text; show-through is mirrored."""
TINT = 32
SMALLEST_PAGE = 300
"""A smaller image is a cutting, with no scanner edges."""
EDGE_BAND = 0.03
RIM_SAMPLES = 7
STREAK_ASPECT, STREAK_THICKNESS, STREAK_SHARE = 25, 4, 0.2
MIN_MARK_AREA = 6
FEW_SPECKS = 10
SPECKS_PER_MARK = 4
"""A mark must outweigh this many large specks for each tenfold of their number."""
FIGURE_SHARE = 0.005
DOUBTFUL_MARKS = 8
WORD_CONFIDENCE, LETTER_CONFIDENCE = 0.9, 0.98


def is_blank(image: Image.Image, survey: Ink) -> bool:
    """`survey` is the image's own; it settles all but nearly empty pages."""
    if min(image.size) < MIN_GLYPH:
        return True
    marks = np.count_nonzero(~survey.shapes.specks & ~_streaks(survey.shapes))
    if marks >= max(PLAIN_MARKS, len(survey.shapes.area) / 2) and _has_marks(survey):
        return False
    inks = [survey if survey.step == 1 else Ink(survey.full, 1)]
    # Yellow on white, or red on green, hardly shows in grey.
    for band in map(np.asarray, image.split()):
        least, most, *_ = cv2.minMaxLoc(cv2.subtract(band, survey.full, dtype=cv2.CV_16S))
        if most - least > TINT:
            inks.append(Ink(band, 1))
    return not (any(map(_has_marks, inks)) or _has_figure(survey) or _has_legible_text(inks[0]))


def _has_marks(ink: Ink) -> bool:
    """Whether any clear ink is more than dust, streaks and the scanner's edges."""
    shapes = ink.shapes
    marks = ~shapes.specks & ~_streaks(shapes) & ~_at_edges(ink) & (shapes.area >= MIN_MARK_AREA)
    if not marks.any():
        return False
    dust = shapes.area[shapes.specks]
    if len(dust) <= FEW_SPECKS:
        return True
    # Specks touch by chance, and the more there are, the larger the clumps.
    needed = SPECKS_PER_MARK * np.log10(len(dust)) * np.percentile(dust, 95)
    mask = shapes.mask(marks)
    words = _group(mask, shapes.length[marks])
    return bool(np.bincount(words.labels[mask.view(bool)]).max() >= needed)


def _group(mask: np.ndarray, lengths: np.ndarray) -> Shapes:
    gap = min(int(np.median(lengths)), min(mask.shape) // 20) | 1
    return Shapes.of(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((gap // 2 | 1, gap), "u1")))


def _streaks(shapes: Shapes) -> np.ndarray:
    """Long hairlines: folds, dirt on the scanner's glass, ruled paper."""
    long = shapes.length > np.maximum(
        STREAK_ASPECT * shapes.breadth, STREAK_SHARE * min(shapes.labels.shape)
    )
    solid = shapes.area > 0.8 * shapes.length * shapes.breadth
    return long & (solid | (shapes.area <= STREAK_THICKNESS * shapes.length))


def _touches_border(shapes: Shapes, within: int = 0) -> np.ndarray:
    height, width = shapes.labels.shape
    near = np.minimum(shapes.left, shapes.top)
    far = np.minimum(width - shapes.left - shapes.width, height - shapes.top - shapes.height)
    return np.minimum(near, far) <= within


def _patches(ink: Ink) -> Shapes:
    """Areas of another shade than the paper, too thick to be strokes."""
    return Shapes.of((abs(ink.paper - ink.shade) > ink.threshold()).view(np.uint8))


def _at_edges(ink: Ink) -> np.ndarray:
    """Shapes that come from the sheet's edge, or from the rim of the shadow around it."""
    shapes = ink.shapes
    height, width = ink.mask.shape
    if min(height, width) < SMALLEST_PAGE:
        return np.zeros(len(shapes.area), bool)
    patches = _patches(ink)
    shadow = patches.mask(_touches_border(patches))
    rim = cv2.morphologyEx(shadow, cv2.MORPH_GRADIENT, np.ones((RIM_SAMPLES,) * 2, np.uint8))
    rim = cv2.resize(rim, (width, height), interpolation=cv2.INTER_NEAREST).view(bool)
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
    return bool((~_touches_border(patches) & (patches.area > FIGURE_SHARE * ink.paper.size)).any())


def _has_legible_text(ink: Ink) -> bool:
    """Gives the largest of the marks that were set aside, and faint ones, a chance to be read."""
    for contrast in (CLEAR_CONTRAST, FAINT_CONTRAST):
        shapes = Shapes.of(ink.above(contrast))
        marks = (shapes.length >= MIN_GLYPH) & ~_streaks(shapes)
        marks &= shapes.length < max(min(ink.mask.shape) / 2, SMALLEST_PAGE)
        if not marks.any():
            continue
        if not line_models.installed():
            return bool((marks & ~shapes.specks).any())
        words = _group(shapes.mask(marks), shapes.length[marks])
        for index in np.argsort(-words.area)[:DOUBTFUL_MARKS]:
            if _reads(ink.full, words.box(index)):
                return True
    return False


def _reads(grey: np.ndarray, box: tuple[int, int, int, int]) -> bool:
    left, top, right, bottom = box
    if bottom - top > 2 * (right - left):
        width = grey.shape[1]
        grey, box = np.rot90(grey), (top, width - right, bottom, width - left)
    crop = line_crop(grey, box, line_models.RECOGNISER_ASPECT)
    readings = (line_models.read(np.rot90(crop, turns).copy()) for turns in (0, 2))
    return any(
        each.confidence >= (WORD_CONFIDENCE if len(each.text) > 2 else LETTER_CONFIDENCE)
        for each in readings
    )
