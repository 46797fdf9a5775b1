"""The level and upright rules of a page, which tell where a table's cells end."""

import cv2
import numpy as np

from ocrserve.document import Box
from ocrserve.ingest.ink import FAINT_CONTRAST, MIN_GLYPH, RULE_ASPECT, Ink

MOST_RULES = 500
"""In each direction, the longest are kept. A patterned picture can have thousands."""


def find_rules(ink: Ink) -> tuple[Box, ...]:
    """The edge of a shaded area counts as one. So may a stroke of large print, or an underline."""
    threshold = ink.threshold(FAINT_CONTRAST)
    level = _upright(cv2.transpose(ink.grey), threshold)[:, [1, 0, 3, 2]]
    boxes = np.vstack([level, _upright(ink.grey, threshold)]) / (ink.grey.shape[::-1] * 2)
    return tuple(map(tuple, boxes.tolist()))


def _upright(grey: np.ndarray, threshold: float) -> np.ndarray:
    """Boxes in pixels. Along a rule's side the shade changes one way only, unlike along print."""
    # This wipes out the rules that cross it, which would break its sides.
    grey = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((MIN_GLYPH, 1), np.uint8))
    framed = cv2.copyMakeBorder(grey, 0, 0, 1, 1, cv2.BORDER_REPLICATE)
    left, right = framed[:, :-2], framed[:, 2:]
    run = np.ones((RULE_ASPECT, 1), np.uint8)
    sides = (cv2.erode(cv2.subtract(*pair), run) for pair in ((left, right), (right, left)))
    found = cv2.threshold(cv2.max(*sides), threshold, 1, cv2.THRESH_BINARY)[1]
    # Back to its full length, and joined to its other side.
    found = cv2.dilate(found, np.ones((RULE_ASPECT + MIN_GLYPH - 1, 3), np.uint8))
    outlines, _ = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.array(list(map(cv2.boundingRect, outlines))).reshape(-1, 4)
    boxes = boxes[np.argsort(-boxes[:, 3], kind="stable")[:MOST_RULES]]
    boxes[:, 2:] += boxes[:, :2]
    return boxes
