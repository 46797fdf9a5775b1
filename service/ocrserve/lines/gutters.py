"""The detector can join the lines of two columns across a narrow gutter, most often the first."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ocrserve.boxes import centre, height
from ocrserve.document import Box
from ocrserve.witness import Line, part_of

NARROWEST_COLUMN, NARROWEST_GUTTER = 8, 0.5
"""In word heights."""
FLUSH_LINES = 3
"""So many lines must start at a gutter's edge. Fewer do so by chance in justified text."""


def parted_at_gutters(lines: Sequence[Line], aspect: float) -> list[Line]:
    """`aspect` is the page's width over its height."""
    words = np.reshape([word.box or line.box for line in lines for word in line.words], (-1, 4))
    parted = []
    for line in lines:
        cuts = list(_cuts(line, words, aspect))
        spans = pairwise([0, *cuts, len(line.words)])
        parted += [part_of(line, range(*span)) for span in spans] if cuts else [line]
    return parted


def _cuts(line: Line, words: np.ndarray, aspect: float) -> Iterator[int]:
    boxes = (word.box or line.box for word in line.words)
    for index, (before, after) in enumerate(pairwise(boxes), 1):
        em = height(after) / aspect
        is_wide = after[0] - before[2] > NARROWEST_GUTTER * em
        ends_a_column = is_wide and before[2] - line.box[0] > NARROWEST_COLUMN * em
        if ends_a_column and _opens_a_column(after, words, NARROWEST_GUTTER * em / 2):
            yield index


def _opens_a_column(word: Box, words: np.ndarray, slack: float) -> bool:
    """The next lines above it, or those below, start where it does."""
    left, top, right, bottom = words.T
    reaching = (left < word[0] + slack) & (right > word[0] - slack)
    offsets = ((top + bottom) / 2 - centre(word)[1])[reaching] / height(word)
    is_flush = left[reaching] > word[0] - slack
    for side in (offsets, -offsets):
        # Each line lies within two heights of the one before, unless the text is double-spaced.
        near = np.flatnonzero((side > 1 / 2) & (side < 2 * FLUSH_LINES))
        nearest = near[np.argsort(side[near])][:FLUSH_LINES]
        if is_flush[nearest].sum() == FLUSH_LINES:
            return True
    return False
