"""The writing on a page that its text layer does not explain."""

import cv2
import numpy as np

from ocrserve.ingest.ink import (
    CLEAR_CONTRAST,
    FAINT_CONTRAST,
    MIN_GLYPH,
    RULE_ASPECT,
    Ink,
    Shapes,
    rules,
)

NO_BOXES, NO_MARKS = np.zeros((0, 4)), np.zeros((0, 5))


def has_writing(ink: Ink, boxes: np.ndarray) -> bool:
    """Whether there is anything like a character outside these boxes, given in pixels."""
    mask = ink.edges(CLEAR_CONTRAST)
    for area in _areas(boxes / ink.step, margin=2):
        mask[area] = 0
    if not mask.any():
        return False
    mask &= ~cv2.dilate(rules(mask, RULE_ASPECT), None)
    shapes = Shapes.of(mask)
    for index in np.flatnonzero((shapes.breadth >= MIN_GLYPH) & ~shapes.specks):
        # Tick boxes, bullets and rounded corners have no edge near their middle.
        left, top, right, bottom = shapes.box(index)
        inset = (right - left) // 3 + 1, (bottom - top) // 3 + 1
        if mask[top + inset[1] : bottom - inset[1], left + inset[0] : right - inset[0]].any():
            return True
    return False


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
    return int(np.median(patch[:, :: len(patch[0]) // len(patch) + 1]))


def _areas(boxes: np.ndarray, margin: int) -> list[tuple[slice, slice]]:
    grown = np.maximum(boxes.round() + np.array([-margin, -margin, margin, margin]), 0).astype(int)
    return [(slice(top, bottom), slice(left, right)) for left, top, right, bottom in grown.tolist()]
