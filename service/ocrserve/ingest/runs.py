"""Glyphs that stand together with no space between them. Gaps are measured in ems."""

from dataclasses import dataclass
from itertools import pairwise
from string import ascii_letters

import numpy as np

from ocrserve.ingest.glyphs import ASCENT, DESCENT, Glyphs
from ocrserve.ingest.spelling import RIGHT_TO_LEFT
from ocrserve.similarity import split_words

SPACE = 0.15
"""The narrowest gap between words."""
WIDE_GAP, WIDEST_SPACE = 0.7, 3
"""Between these, a gap is a space of justified prose unless it runs on through other lines."""
SAME_LINE = 0.5
"""How far a superscript or subscript is from the baseline at most. A small mark may be higher."""
LATIN_LETTERS = frozenset(ascii_letters)


@dataclass(slots=True)
class GlyphRun:
    """Glyphs with no space between them."""

    members: list[int]
    left: float
    top: float
    right: float
    bottom: float
    baseline: float
    em: float
    shown: bool
    pitch: float
    """Every glyph's width in a monospaced font, and so that of its spaces; else 0."""


def find_runs(glyphs: Glyphs, shown: np.ndarray) -> list[GlyphRun]:
    # Where the PDF gives a glyph's text separately, PDFium knows only its ink and its origin.
    left, right = np.minimum(glyphs.cell[:, 0], glyphs.origin[:, 0]), glyphs.cell[:, 2]
    baseline, em = glyphs.origin[:, 1], glyphs.em
    larger = np.maximum(em[1:], em[:-1])
    gap = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
    apart = (gap > WIDE_GAP * larger) | (abs(np.diff(baseline)) > SAME_LINE * larger)
    if RIGHT_TO_LEFT.search("".join(glyphs.text)):
        apart |= gap > SPACE * larger  # PDFium moves the spaces as it reorders such text.
    else:
        apart |= (np.diff(glyphs.order) > 1) & (gap > -SPACE * larger)
        # An equation editor may paint an exponent before its base.
        apart |= (
            (np.diff(left) < -SPACE * larger)
            & (np.diff(baseline) > SPACE * larger)
            & (em[1:] > em[:-1])
        )
    # Chinese has no spaces, and a covered character must not take its whole line along.
    for index in np.flatnonzero(shown[1:] != shown[:-1]):
        apart[index] |= len(split_words("".join(glyphs.text[index : index + 2]))) > 1
    starts = np.flatnonzero(np.r_[True, apart])
    largest = np.maximum.reduceat(em, starts)
    is_largest = em == np.repeat(largest, np.diff(starts, append=len(em)))
    columns = (
        np.minimum.reduceat(left, starts),
        np.minimum.reduceat(np.minimum(baseline - ASCENT * em, glyphs.outline[:, 1]), starts),
        np.maximum.reduceat(right, starts),
        np.maximum.reduceat(np.maximum(baseline + DESCENT * em, glyphs.outline[:, 3]), starts),
        np.maximum.reduceat(np.where(is_largest, baseline, -np.inf), starts),
        largest,
        np.logical_and.reduceat(shown, starts),
        _pitches(glyphs)[starts],
    )
    members = (list(range(start, end)) for start, end in pairwise([*starts.tolist(), len(em)]))
    return list(map(GlyphRun, members, *(column.tolist() for column in columns)))


def _pitches(glyphs: Glyphs) -> np.ndarray:
    pitches, widths = np.zeros(len(glyphs)), (glyphs.cell[:, 2] - glyphs.cell[:, 0]) / glyphs.em
    is_letter = np.fromiter(map(LATIN_LETTERS.__contains__, glyphs.text.tolist()), bool)
    for members in glyphs.by_font():
        letters = members[is_letter[members]]
        if len(set(glyphs.text[letters]) & set("fijlrt")) and np.ptp(widths[letters]) < SPACE / 4:
            pitches[members] = widths[letters[0]]
    return pitches
