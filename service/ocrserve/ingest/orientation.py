"""Which way up a page is. In doubt it stays as it is: a wrong turn is the worst outcome."""

import unicodedata

import numpy as np

from ocrserve.ingest import line_models
from ocrserve.ingest.ink import Ink, Lines, find_lines
from ocrserve.ingest.line_models import CLASSIFIER_ASPECT, RECOGNISER_ASPECT, Reading

GLANCED_LINES = 4
UPRIGHT_ODDS = 0.7
DOMINANCE = 2
"""Lines in one direction must outweigh the others by this much for those to be ignored."""
READ_LINES = 6
DOUBT = 0.75
"""A reading this confident, or less, counts for nothing."""
MIN_LEGIBILITY = 3
"""In characters read with certainty."""
MIN_LEGIBLE_SHARE = 0.5
MARGIN = 2


def find_rotation(ink: Ink) -> int | None:
    """The clockwise turn that makes the page upright; None if nothing on it tells."""
    if not line_models.installed():
        return None
    across, down = find_lines(ink)
    if across.weight > down.weight and _looks_upright(across):
        return 0
    crops: dict[int, list[np.ndarray]] = {}
    for turn, lines, others in ((0, across, down), (270, down, across)):
        if lines.weight * DOMINANCE > others.weight:
            crops[turn] = lines.crops(READ_LINES, RECOGNISER_ASPECT)
            crops[(turn + 180) % 360] = [np.rot90(crop, 2).copy() for crop in crops[turn]]
    readings = {turn: list(map(line_models.read, lines)) for turn, lines in crops.items()}
    scores = {turn: _legibility(lines) for turn, lines in readings.items()}
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    rival = max(score for turn, score in scores.items() if turn != best)
    characters = sum(len(reading.text) for reading in readings[best])
    if scores[best] < max(MIN_LEGIBILITY, MIN_LEGIBLE_SHARE * characters, MARGIN * rival):
        return None
    if best == 270 and _is_vertical_writing(crops[best], readings[best]):
        return 0
    return best


def _looks_upright(lines: Lines) -> bool:
    crops = lines.crops(GLANCED_LINES, CLASSIFIER_ASPECT)
    return float(line_models.upright_odds(crops).mean()) >= UPRIGHT_ODDS


def _legibility(readings: list[Reading]) -> float:
    return sum(len(each.text) * max(each.confidence - DOUBT, 0) / (1 - DOUBT) for each in readings)


def _is_vertical_writing(crops: list[np.ndarray], readings: list[Reading]) -> bool:
    """The recogniser also reads upright columns of Chinese or Japanese that are laid on their side.

    Only those still read once each character is turned back by itself.
    """
    text = "".join(reading.text for reading in readings)
    if 2 * sum(unicodedata.east_asian_width(letter) == "W" for letter in text) < len(text):
        return False
    restacked = [line_models.read(_turn_each_character(crop)) for crop in crops]
    return _legibility(restacked) * MARGIN > _legibility(readings)


def _turn_each_character(crop: np.ndarray) -> np.ndarray:
    height = crop.shape[0]
    lightness = crop.mean(axis=0)
    cells, start = [], 0
    while start + height <= crop.shape[1]:
        nearest = start + int(0.6 * height)
        end = nearest + int(lightness[nearest : start + height].argmax()) + 1
        cell = np.pad(crop[:, start:end], ((0, 0), (0, height - end + start)), constant_values=255)
        cells.append(np.rot90(cell, -1))
        start = end
    return np.hstack(cells) if cells else crop
