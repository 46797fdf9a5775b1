"""The writing on a page that its text layer does not explain."""

from dataclasses import dataclass, field

import numpy as np

from ocrserve.ingest.blank import has_words
from ocrserve.ingest.geometry import Region
from ocrserve.ingest.ink import (
    CLEAR_CONTRAST,
    FAINT_CONTRAST,
    MIN_GLYPH,
    RULE_ASPECT,
    Ink,
    Shapes,
    grown,
    median_shade,
    thin_rules,
)

NO_BOXES, NO_MARKS = np.zeros((0, 4)), np.zeros((0, 5))
CAPITAL = 0.7
"""A capital letter's size, as a share of its line's height."""


@dataclass(frozen=True, eq=False)
class Coverage:
    """What a text layer says of a page's ink. Boxes are fractions of the straightened page."""

    explained: np.ndarray = field(default_factory=NO_BOXES.copy)
    """The boxes of its lines."""
    ignored: np.ndarray = field(default_factory=NO_MARKS.copy)
    """Watermarks, margin notices and ornaments: a box and a grey level for each glyph."""
    unsound: np.ndarray = field(default_factory=NO_BOXES.copy)
    """The boxes of glyphs that show, but whose characters cannot be believed."""
    line_art: bool = False
    """The rest is strokes and plain shapes, which are a drawing unless they read as words."""

    def unread(self, ink: Ink, region: Region, size: tuple[int, int]) -> np.ndarray | None:
        """The grey pixels of this region without the typed text; None if no writing is left."""
        explained, ignored, unsound = (
            np.c_[boxes[:, :4] * (size * 2) - region[:2] * 2, boxes[:, 4:]]
            for boxes in (self.explained, self.ignored, self.unsound)
        )
        typed = np.vstack([explained, ignored[:, :4]])
        if not len(typed):
            return ink.full
        known = ((unsound[:, :2] < region.size) & (unsound[:, 2:] > 0)).all(axis=1).any()
        if not known and not has_writing(ink, typed):
            return None
        rest = painted_out(ink.full, explained, ignored)
        if known or not self.line_art:
            return rest
        breadth = CAPITAL * float(np.median(typed[:, 3] - typed[:, 1]))
        return rest if has_words(Ink(rest), breadth) else None


def has_writing(ink: Ink, boxes: np.ndarray) -> bool:
    """Whether there is anything like a character outside these boxes, given in pixels."""
    mask = ink.edges(CLEAR_CONTRAST)
    for area in _areas(boxes / ink.step, margin=2):
        mask[area] = 0
    # What is left is mostly a few rules, so the bare rows between them are taken out.
    rows = grown(mask.max(axis=1, keepdims=True), pixels=MIN_GLYPH)[:, 0].view(bool)
    if not rows.any():
        return False
    mask, inked = mask[rows], ink.mask[rows]
    left = mask & ~grown(thin_rules(mask, RULE_ASPECT, thickest=MIN_GLYPH), pixels=1)
    if not left.any():
        return False
    shapes = Shapes.of(left)
    sized = np.flatnonzero(shapes.breadth >= MIN_GLYPH)
    return not all(_is_ornament(left, inked, *shapes.box(index)) for index in sized)


def _is_ornament(edges: np.ndarray, inked: np.ndarray, *box: int) -> bool:
    """Tick boxes, bullets and rounded corners are square, and hollow or solid."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    if abs(width - height) > max(min(width, height) // MIN_GLYPH, 1):
        return False
    across, down = width // 3 + 1, height // 3 + 1
    middle = np.s_[top + down : bottom - down, left + across : right - across]
    return bool(not edges[middle].any() or inked[top + 2 : bottom - 1, left + 2 : right - 1].all())


def painted_out(grey: np.ndarray, explained: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """A copy with bare ground in the `explained` boxes, and without the `ignored` glyphs.

    Each of those has its grey level after its box: darker print that crosses it stays.
    """
    result = grey.copy()
    for area in _areas(explained, margin=2):
        if (patch := grey[area]).size:
            result[area] = _ground(patch)
    for area, level in zip(_areas(ignored[:, :4], margin=2), ignored[:, 4].tolist(), strict=True):
        if (patch := grey[area]).size:
            ground = _ground(patch)
            darkest, lightest = sorted((level, ground))
            result[area][(patch > darkest - FAINT_CONTRAST) & (patch <= lightest)] = ground
    return result


def _ground(patch: np.ndarray) -> int:
    return int(median_shade(patch[:, :: len(patch[0]) // len(patch) + 1]))


def _areas(boxes: np.ndarray, margin: int) -> list[tuple[slice, slice]]:
    grown = np.maximum(boxes.round() + np.array([-margin, -margin, margin, margin]), 0).astype(int)
    return [(slice(top, bottom), slice(left, right)) for left, top, right, bottom in grown.tolist()]
