"""Which way up a page is. In doubt it stays as it is: a wrong turn is the worst outcome."""

import re
import unicodedata
from itertools import pairwise

import numpy as np

from ocrserve.ingest.ink import Ink, Lines, find_lines
from ocrserve.lines import models
from ocrserve.lines.models import CLASSIFIER_ASPECT, RECOGNISER_ASPECT, Reading

GLANCED_LINES = 4
UPRIGHT_ODDS = 0.7
COMPARED_LINES = 10
UPRIGHT_LEAD = 0.25
UPRIGHT_SAY, SIDEWAYS_SAY = 0.25, 0.5
"""The weight, relative to the other direction, from which lines across or down are read too."""
LABELS_WEIGHT, TITLE = 200, 5
"""Less sideways text than this may be a chart's labels: a title that reads upright outvotes it."""
READ_LINES = (2, 4, 6)
"""The verdict is tried after each of these many lines."""
DOUBT = 0.75
"""A reading this confident, or less, counts for nothing."""
MIN_LEGIBILITY, AMPLE_LEGIBILITY = 3, 10
"""In characters read with certainty."""
MIN_LEGIBLE_SHARE = 0.5
MARGIN = 2
HOPELESS = 1
JUMBLE = re.compile(r"[a-z](?=[A-Z0-9])|[0-9](?=[A-Za-z])")
"""Upside-down letters are read, with confidence, as a mix of capitals, small letters and digits."""
POLLED_LINES = 24
POLL_DOMINANCE = 10
DECISIVE_LEAD = 0.45
PITCHES = (0.7, 1.15)
"""From one Chinese character to the next, relative to the height of the line's picture."""
RESTACKED_SHARE = 0.3

Readings = dict[int, list[Reading]]


def find_rotation(ink: Ink) -> int | None:
    """The clockwise turn that makes the page upright; None if nothing on it tells.

    A glance by the classifier may only confirm that a page is upright. To be turned, a page must
    read clearly better that way than any other.
    """
    across, down = find_lines(ink)
    if across.weight > down.weight and _looks_upright(across):
        return 0
    crops: dict[int, list[np.ndarray]] = {}
    only_labels = down.weight < LABELS_WEIGHT
    if across.weight > (0 if only_labels else UPRIGHT_SAY * down.weight):
        crops[0] = across.crops(READ_LINES[-1], RECOGNISER_ASPECT)
        crops[180] = _upside_down(crops[0])
    if down.weight > SIDEWAYS_SAY * across.weight:
        crops[270] = down.crops(READ_LINES[-1], RECOGNISER_ASPECT)
        crops[90] = _upside_down(crops[270])
    readings: Readings = {turn: [] for turn in crops}
    for count in READ_LINES:
        for turn, done in readings.items():
            done += map(models.read, crops[turn][len(done) : count])
        best = _winner(readings, MIN_LEGIBILITY if count == READ_LINES[-1] else AMPLE_LEGIBILITY)
        if best in (90, 270) and only_labels and _legibility(readings.get(0, [])) >= TITLE:
            return 0
        if best and _is_vertical_writing(crops[best][:count], readings[best]):
            return (best + 90) % 360
        if best == 180 and _lead(crops[best]) < DECISIVE_LEAD:
            return None  # Both models must agree.
        if best is not None:
            return best
        if max(map(_legibility, readings.values()), default=0) < HOPELESS:
            break
    return None if _is_ideographic(readings.get(270, [])) else _poll(across, down)


def _upside_down(crops: list[np.ndarray]) -> list[np.ndarray]:
    return [np.rot90(crop, 2).copy() for crop in crops]


def _looks_upright(lines: Lines) -> bool:
    glanced = lines.crops(GLANCED_LINES, CLASSIFIER_ASPECT)
    if models.upright_odds(glanced).mean() >= UPRIGHT_ODDS:
        return True
    # On scripts that it was not trained on, the classifier still leans the right way.
    return _lead(lines.crops(COMPARED_LINES, CLASSIFIER_ASPECT)) >= UPRIGHT_LEAD


def _lead(crops: list[np.ndarray]) -> float:
    """How much more upright the lines look as they are than upside down, from -1 to 1."""
    odds = models.upright_odds
    return float(odds(crops).mean() - odds(_upside_down(crops)).mean())


def _poll(across: Lines, down: Lines) -> int | None:
    """A plainly sideways page in a script that the recogniser lacks is left to the classifier.

    It is never trusted with 180 degrees: it finds upright Hebrew, Thai and Gujarati upside down.
    """
    if len(down.boxes) < POLLED_LINES or down.weight < POLL_DOMINANCE * across.weight:
        return None
    lead = _lead(down.crops(POLLED_LINES, CLASSIFIER_ASPECT))
    return None if abs(lead) < DECISIVE_LEAD else 270 if lead > 0 else 90


def _winner(readings: Readings, least: float) -> int | None:
    scores = {turn: _legibility(lines) for turn, lines in readings.items()}
    for turn, score in scores.items():
        rival = max(other for key, other in scores.items() if key != turn)
        characters = sum(len(reading.letters) for reading in readings[turn])
        if score >= max(least, MIN_LEGIBLE_SHARE * characters, MARGIN * rival):
            return turn
    return None


def _legibility(readings: list[Reading]) -> float:
    return sum(
        max(len(each.letters) - 2 * len(JUMBLE.findall(each.text)), 0)
        * max(each.confidence - DOUBT, 0)
        / (1 - DOUBT)
        for each in readings
    )


def _is_ideographic(readings: list[Reading]) -> bool:
    text = "".join(reading.letters for reading in readings)
    return 2 * sum(unicodedata.east_asian_width(letter) == "W" for letter in text) > len(text)


def _is_vertical_writing(crops: list[np.ndarray], readings: list[Reading]) -> bool:
    """The recogniser also reads upright columns of Chinese or Japanese that are laid on their side.

    Only those still read once each character is turned back by itself.
    """
    if not _is_ideographic(readings):
        return False
    restacked = [models.read(_turn_each_character(crop)) for crop in crops]
    return _legibility(restacked) > RESTACKED_SHARE * _legibility(readings)


def _turn_each_character(crop: np.ndarray) -> np.ndarray:
    """The characters stand at a fixed pitch: that whose cuts meet least ink."""
    height, width = crop.shape
    lightness = crop.mean(axis=0)
    pitches = np.arange(PITCHES[0] * height, PITCHES[1] * height, 0.25)
    grids = (np.arange(start, width, p).astype(int) for p in pitches for start in range(int(p)))
    cuts = max((g for g in grids if len(g) > 2), key=lambda g: lightness[g].mean(), default=None)
    if cuts is None:
        return crop
    tallest = int(np.diff(cuts).max())
    margin = (height - tallest) // 2  # The line's own margins would become spaces.
    body = crop[max(margin, 0) : height - max(margin, 0)]
    cells = [
        np.pad(body[:, start:end], ((0, 0), (0, tallest - end + start)), constant_values=255)
        for start, end in pairwise(cuts)
    ]
    line = np.hstack([np.rot90(cell, -1) for cell in cells])
    return np.pad(line, tallest // 8, constant_values=255)
