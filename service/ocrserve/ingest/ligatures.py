"""Ligatures of which a PDF's text has only one letter, as in "Paciic" for "Pacific"."""

from collections.abc import Iterator

import numpy as np

from ocrserve.ingest.glyphs import Glyphs
from ocrserve.ingest.phrases import phrase_around, read_phrase
from ocrserve.similarity import likeness

LIGATURES = ("ff", "fi", "fl", "ft", "ffi", "ffl", "tf", "ti", "tt", "Th")
WIDER = 1.5
"""Than the same letter elsewhere in its font. The closest, `ff`, is 1.7 times as wide as `f`."""

_LETTERS = sorted(set("".join(LIGATURES)))


def spelt_out(glyphs: Glyphs, grey: np.ndarray) -> np.ndarray:
    """Each glyph's text. The recogniser says what a glyph that is too wide for its letter shows."""
    texts = glyphs.text.copy()
    for first, *others in _too_wide(glyphs):
        texts[first] = _as_printed(glyphs, first, grey, glyphs.text[first])
        # A letter can be only slanted or stretched. Ligatures of one width can still differ.
        if texts[first] != glyphs.text[first]:
            texts[others] = [_as_printed(glyphs, other, grey, texts[first]) for other in others]
    return texts


def _too_wide(glyphs: Glyphs) -> Iterator[np.ndarray]:
    """The places of such glyphs, by font, letter and width."""
    widths = (glyphs.outline[:, 2] - glyphs.outline[:, 0]) / glyphs.em
    # The letters of a ligature that has them all share its box.
    shared = (glyphs.outline[1:] == glyphs.outline[:-1]).all(axis=1)
    alone = ~(np.r_[shared, False] | np.r_[False, shared])[: len(glyphs)] & (widths > 0)
    for letter in _LETTERS:
        places = np.flatnonzero((glyphs.text == letter) & alone)
        for font in set(glyphs.font_address[places].tolist()):
            own = places[glyphs.font_address[places] == font]
            times = (widths[own] / widths[own].min()).round(2)
            yield from (own[times == each] for each in set(times[times > WIDER].tolist()))


def _as_printed(glyphs: Glyphs, place: int, grey: np.ndarray, presumed: str) -> str:
    """`presumed`, unless a ligature fits better."""
    phrase, letter = phrase_around(glyphs, place), glyphs.text[place]
    read = read_phrase(phrase, grey)

    def fit(text: str) -> float:
        stated = np.where(phrase.order == glyphs.order[place], text, phrase.text)
        return likeness("".join(stated), read)

    return max((presumed, *(each for each in LIGATURES if letter in each)), key=fit)
