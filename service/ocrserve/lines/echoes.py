"""The detector's boxes reach past their print, so letters at a line's end can be read twice."""

from collections.abc import Sequence

import numpy as np

from ocrserve.boxes import centre
from ocrserve.document import Word
from ocrserve.witness import Line, part_of


def without_echoes(lines: Sequence[Line]) -> list[Line]:
    """An outer word goes if it lies on a longer word of another line, and is that word's end."""
    ends = [word for line in lines if line.trusted for word in (*line.words[:1], *line.words[-1:])]
    left, top, right, bottom = np.reshape([word.box for word in ends if word.box], (-1, 4)).T

    def is_echo(word: Word, line: Line) -> bool:
        x, y = centre(word.box or line.box)
        under = np.flatnonzero((left <= x) & (x <= right) & (top <= y) & (y <= bottom))
        longer = (ends[at].text for at in under if len(ends[at].text) > len(word.text))
        return any(text.startswith(word.text) or text.endswith(word.text) for text in longer)

    kept = []
    for line in lines:
        count = len(line.words)
        first, last = (count > 0 and is_echo(line.words[at], line) for at in (0, -1))
        if not (first or last):
            kept.append(line)
        elif span := range(first, count - last):
            kept.append(part_of(line, span))
    return kept
