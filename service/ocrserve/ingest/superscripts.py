"""Raised and lowered digits, which a PDF gives as plain ones: 10⁶ would be 106."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from ocrserve.ingest.glyphs import ASCENT, Glyphs
from ocrserve.ingest.runs import GlyphRun
from ocrserve.similarity import LOWERED, RAISED

SMALLEST, LARGEST = 0.45, 0.85
"""In ems of the print beside it. Browsers shrink to 0.83; text beside a drop cap is smaller."""
LEAST_RISE, LEAST_DROP = 0.15, 0.03
"""Likewise. Word lowers by less than 0.1."""


class Superscripts:
    def __init__(self, glyphs: Glyphs) -> None:
        self._text: list[str] = glyphs.text.tolist()
        self._ems: list[float] = glyphs.em.tolist()
        self._baselines: list[float] = glyphs.origin[:, 1].tolist()
        # A font may have raised digits of its own, which state the text's size and baseline.
        _, tops, _, bottoms = glyphs.outline.T
        for index in np.flatnonzero(glyphs.origin[:, 1] - bottoms > LEAST_RISE * glyphs.em):
            if self._text[index].isdecimal():
                self._ems[index] = (bottoms[index] - tops[index]) / ASCENT
                self._baselines[index] = bottoms[index]

    def in_line(self, runs: list[GlyphRun], members: list[int]) -> Iterator[tuple[int, str]]:
        """Each such glyph, with the character for it. Letters stay, as most have none."""
        ems = list(map(self._ems.__getitem__, members))
        if min(ems) > LARGEST * max(ems):
            return
        # A mark that stands apart follows its word, or opens the line.
        for run, beside in zip(runs, [runs[:2][-1], *runs], strict=False):
            base = beside if beside.em > run.em else run
            for way, group in groupby(run.members, key=lambda index: self._way(index, base)):
                own, forms = list(group), RAISED if way > 0 else LOWERED
                if way and any(self._text[index].isdecimal() for index in own):
                    yield from ((index, self._text[index].translate(forms)) for index in own)

    def _way(self, index: int, base: GlyphRun) -> int:
        """1 for raised, -1 for lowered, and 0 for neither."""
        rise = base.baseline - self._baselines[index]
        if not SMALLEST * base.em < self._ems[index] <= LARGEST * base.em:
            return 0
        return 1 if rise > LEAST_RISE * base.em else -1 if -rise > LEAST_DROP * base.em else 0
