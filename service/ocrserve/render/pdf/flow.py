"""Lays a block's words over its lines of ink."""

import statistics
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ocrserve.render.pdf.breaks import Row, break_lines, text_width
from ocrserve.render.pdf.ink import OTHER_SIZE, SPACE, WORD_GAP, Line

_SNAP, _SNAP_COST = 1.5, 0.12
"""How many ems a word's end may move to meet a gap, and how much wider the gap must be for it."""
_LEADING, _MAX_GROWTH = 1.35, 1.4
_MAX_SQUEEZE = 2.0
_MAX_DRIFT = 0.45
_PLAUSIBLE_EM = (0.4, 2.5)
"""In heights of the line's ink."""


class Word(NamedTuple):
    text: str
    """In the order in which its characters stand, from the left."""
    x: float
    baseline: float
    width: float
    size: float


def fits(text: str, lines: Sequence[Line]) -> bool:
    """Whether the lines could be this text, judging by the size that its letters would have."""
    length = sum(line.length / line.height for line in lines)
    return _PLAUSIBLE_EM[0] <= length / text_width(" ".join(text.split())) <= _PLAUSIBLE_EM[1]


def flow(text: str, lines: Sequence[Line]) -> list[Word]:
    """Every word of the text, in order, on the lines."""
    rows = [Row(" ".join(row.split())) for row in text.split("\n") if row.strip()]
    text = "\n".join(row.text for row in rows)
    pairs = zip(rows, lines, strict=False)
    if len(rows) != len(lines) or not all(fits(row.text, [line]) for row, line in pairs):
        rows = break_lines(text, lines, hyphenate=not _is_right_to_left(text))
    # Extractors see a paragraph only in lines of one size that is near their spacing.
    usual = statistics.median(line.height for line in lines)
    pitch = statistics.median([b.baseline - a.baseline for a, b in pairwise(lines)] or [0])
    em = sum(line.length for line in lines) / text_width(text)
    size = min(max(pitch / _LEADING, em, usual), usual * _MAX_GROWTH)
    placed: list[Word] = []
    unfinished = False
    for row, line in zip(rows, lines, strict=True):
        if words := _visual_order(row.text.split()):
            height = line.height if line.height > usual * OTHER_SIZE else size
            first, *rest = _place(words, line, height)
            if unfinished:
                # A hyphenated word must be whole to be found, so it lies on its larger part.
                head = placed.pop()
                first = max(head, first, key=lambda w: w.width)._replace(
                    text=head.text + first.text
                )
            placed += [first, *rest]
            unfinished = row.hyphenated
    return placed


def _place(words: list[str], line: Line, height: float) -> Iterator[Word]:
    """Gives each word its share of the line, ending it at a gap in the ink if one is near."""
    widths = [text_width(word) for word in words]
    remaining = sum(widths) + SPACE * (len(words) - 1)
    gaps, space, length = line.gaps, SPACE * line.height, line.length
    # Along the line with its wide gaps closed up: where each mark starts and ends.
    starts, ends = [0.0], []
    for (left, right), gap in zip(line.marks, [*gaps, 0.0], strict=True):
        ends.append(starts[-1] + right - left)
        starts.append(ends[-1] + min(gap, space))

    def on_page(position: float) -> float:
        index = min(bisect_left(ends, position - 1e-6), len(ends) - 1)
        return line.marks[index][0] + position - starts[index]

    # Extractors drop letters that are squeezed together, so shrink them instead.
    size = min(height, _MAX_SQUEEZE * length / remaining)
    # Extractors break slanted words apart, and start a new line at a step of half a line. So on a
    # skewed scan the words are level, and step along the ink only as far as that allows.
    first, last = line.marks[0][0], line.marks[-1][1]
    middle, steepest = (first + last) / 2, _MAX_DRIFT * size / (last - first)
    slope = min(max(line.slope, -steepest), steepest)
    start = 0.0
    for number, (word, width) in enumerate(zip(words, widths, strict=True), start=1):
        em = (length - start) / remaining
        end, following = start + width * em, start + (width + SPACE) * em
        reach = min(_SNAP * em, width * em / 2)
        near = range(bisect_left(ends, end - reach), min(bisect_left(ends, end + reach), len(gaps)))
        if near and number < len(words):
            mark = max(near, key=lambda i: gaps[i] - _SNAP_COST * abs(ends[i] - end))
            if gaps[mark] > WORD_GAP * line.height / 2:
                end, following = ends[mark], starts[mark + 1]
        left, right = on_page(start), on_page(end)
        baseline = line.baseline + line.slope * middle + slope * ((left + right) / 2 - middle)
        yield Word(word, left, baseline, right - left, size)
        start, remaining = following, remaining - width - SPACE


def _is_right_to_left(word: str) -> bool:
    return not word.isascii() and any(unicodedata.bidirectional(c) in ("R", "AL") for c in word)


def _visual_order(words: list[str]) -> list[str]:
    """A PDF holds Arabic and Hebrew as they stand on the page, and extractors turn them back."""
    runs = [(backwards, list(run)) for backwards, run in groupby(words, _is_right_to_left)]
    if 2 * sum(len(run) for backwards, run in runs if backwards) >= len(words):
        runs.reverse()
    return [
        word
        for backwards, run in runs
        for word in ([word[::-1] for word in reversed(run)] if backwards else run)
    ]
