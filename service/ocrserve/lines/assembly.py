"""From strips and the recogniser's steps to a page's lines."""

import math
from collections.abc import Sequence

import numpy as np

from ocrserve.boxes import height, width
from ocrserve.document import Box, Origin, Word
from ocrserve.lines import formulas, trust
from ocrserve.lines.decoding import Phrase, decode
from ocrserve.lines.detection import Strip
from ocrserve.lines.echoes import without_echoes
from ocrserve.lines.flat_marks import without_flat_digits
from ocrserve.lines.gutters import parted_at_gutters
from ocrserve.lines.leaders import without_leaders
from ocrserve.lines.look_alikes import with_look_alikes_marked
from ocrserve.lines.models import HEIGHT, Steps
from ocrserve.similarity import split_words
from ocrserve.witness import Line

MIN_WRITING = 0.9 * HEIGHT
"""An illegible mark that is shorter, and has no digit, is a speck, a tick or an icon."""
BOLD = 1.35
"""A bold line's strokes, over those of the page's median line."""
EVEN_ODDS = 0.5
BOX_DECIMALS = 5


def assemble(
    strips: Sequence[Strip], steps: Sequence[Steps], shape: tuple[int, ...], box: Box
) -> tuple[Line, ...]:
    """From the top down. `shape` is that of the picture from which the strips were cut."""
    found = phrases_of(strips, steps)
    phrases = with_look_alikes_marked([phrase for _, phrase in found])
    found = [(strip, phrase) for (strip, _), phrase in zip(found, phrases, strict=True)]
    verdicts = trust.trusted(phrases)
    strokes = [phrase.stroke * math.hypot(*strip.to_picture[0, :2]) for strip, phrase in found]
    usual = np.repeat(strokes, [len(phrase.text) + 1 for _, phrase in found]) if found else [0]
    bolds = (np.array(strokes) > BOLD * np.median(usual)).tolist()
    lines = []
    for (strip, phrase), trusted, bold in zip(found, verdicts, bolds, strict=True):
        has_digit = any(map(str.isdecimal, phrase.text))
        if trusted or has_digit or phrase.right - phrase.left >= MIN_WRITING:
            whole, *boxes = _boxes(strip, phrase, shape, box)
            words = tuple(map(Word, split_words(phrase.text), boxes))
            maths = formulas.looks_like_maths(phrase.text)
            source = Origin.LINE_READER
            lines.append(
                Line(phrase.text, words, whole, source, trusted, maths, bold, phrase.scores)
            )
    aspect = shape[1] / width(box) / (shape[0] / height(box))
    lines = without_leaders(without_flat_digits(without_echoes(lines), aspect))
    lines = formulas.without_trust_in_formulas(parted_at_gutters(lines, aspect), aspect)
    return tuple(sorted(lines, key=lambda line: (line.box[1], line.box[0])))


def phrases_of(strips: Sequence[Strip], steps: Sequence[Steps]) -> list[tuple[Strip, Phrase]]:
    """Of a line that was read several ways, only the most legible."""
    ways: dict[int, list[tuple[Strip, list[Phrase]]]] = {}
    for strip, seen in zip(strips, steps, strict=True):
        ways.setdefault(strip.place, []).append((strip, decode(strip.image, seen)))
    best = (max(each, key=lambda way: _legibility(way[1])) for each in ways.values())
    return [(strip, phrase) for strip, phrases in best for phrase in phrases]


def _legibility(phrases: list[Phrase]) -> float:
    return sum(float((phrase.odds**2 - EVEN_ODDS).sum()) for phrase in phrases)


def _boxes(strip: Strip, phrase: Phrase, shape: tuple[int, ...], box: Box) -> list[Box]:
    """On the page: the phrase's box, and then each word's."""
    spans = np.array([(phrase.left, phrase.right), *phrase.spans], float)
    corners = np.ones((len(spans), 4, 3))
    corners[..., 0] = spans[:, [0, 1, 0, 1]]
    corners[..., 1] = phrase.top, phrase.top, phrase.bottom, phrase.bottom
    shares = (corners @ strip.to_picture.T / (shape[1], shape[0])).clip(0, 1)
    points = shares * (box[2] - box[0], box[3] - box[1]) + box[:2]
    boxes = np.hstack([points.min(axis=1), points.max(axis=1)]).round(BOX_DECIMALS)
    return [(left, top, right, bottom) for left, top, right, bottom in boxes.tolist()]
