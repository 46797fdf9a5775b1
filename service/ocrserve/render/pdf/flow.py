"""Lays text over lines of ink. The model tells what a block says, but not where its lines break."""

import re
import statistics
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from ocrserve.render.pdf.font import advance, text_width
from ocrserve.render.pdf.ink import Line

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ua4cf\uf900-\ufaff\uff00-\uffef"
_UNSPACED += "\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"(?:[{_UNSPACED}]|[^\s{_UNSPACED}]{{1,60}}) ?")
"""What no line break falls within: a word, or one character of a script without spaces."""
_HALF_EMPTY = frozenset("，。、；：！？（）「」『』《》【】")
_SPACE = advance(" ")
_WORD_GAP = 0.2
"""The least gap between words, in line heights."""
_SEARCH = 6
"""How many tokens a line break may lie from where the widths alone would put it."""
_COUNT_WEIGHT = 0.6
_SNAP, _SNAP_COST = 1.5, 0.12
_LEADING, _MAX_GROWTH = 1.35, 1.4
_MAX_SQUEEZE = 2.0
_MAX_DRIFT = 0.45
_OTHER_SIZE = 1.5
_PLAUSIBLE_EM = (0.4, 2.5)


class Word(NamedTuple):
    text: str
    """In the order in which its characters stand, from the left."""
    x: float
    baseline: float
    width: float
    size: float


def fits(text: str, lines: Sequence[Line]) -> bool:
    """Whether the lines could be this text, judging by the size that its letters would have."""
    length = sum(_length(line) / line.height for line in lines)
    return _PLAUSIBLE_EM[0] <= length / text_width(" ".join(text.split())) <= _PLAUSIBLE_EM[1]


def flow(text: str, lines: Sequence[Line]) -> Iterator[Word]:
    """Every word of the text, in order, on the lines."""
    rows = [" ".join(row.split()) for row in text.split("\n") if row.strip()]
    if len(rows) != len(lines) or not all(map(fits, rows, ([line] for line in lines))):
        rows = _break(_TOKEN.findall(" ".join(rows)), lines)
    usual = statistics.median(line.height for line in lines)
    # Extractors see a paragraph only in lines of one size that is near their spacing.
    pitches = [after.baseline - before.baseline for before, after in pairwise(lines)]
    pitch = statistics.median(pitches or [0])
    em = sum(map(_length, lines)) / sum(map(text_width, rows))
    size = min(max(pitch / _LEADING, em, usual), usual * _MAX_GROWTH)
    for row, line in zip(rows, lines, strict=True):
        if words := _visual_order(row.split()):
            yield from _place(
                words, line, line.height if line.height > usual * _OTHER_SIZE else size
            )


def _gaps(line: Line) -> list[float]:
    return [after[0] - before[1] for before, after in pairwise(line.marks)]


def _length(line: Line) -> float:
    """Without what justification and columns add to the spaces."""
    stretch = sum(max(gap - _SPACE * line.height, 0) for gap in _gaps(line))
    return line.marks[-1][1] - line.marks[0][0] - stretch


def _inked_width(token: str) -> float:
    """Full-width punctuation is half empty, and `_length` closes that gap."""
    return text_width(token) / (2 if token[0] in _HALF_EMPTY else 1)


def _break(tokens: list[str], lines: Sequence[Line]) -> list[str]:
    """The breaks at which each line's width and number of words agree best with its ink."""
    ends = [0.0, *accumulate(map(_inked_width, tokens))]
    usual = statistics.median(line.height for line in lines)
    lengths = [
        (_length(line) + _SPACE * line.height)
        / (line.height if line.height > usual * _OTHER_SIZE else usual)
        for line in lines
    ]
    ems = [length * ends[-1] / sum(lengths) for length in lengths]
    counts = [1 + sum(gap > _WORD_GAP * line.height for gap in _gaps(line)) for line in lines]
    # Gaps tell words only where the ink has about as many of them as the text.
    weight = _COUNT_WEIGHT if abs(sum(counts) - len(tokens)) <= 0.15 * len(tokens) else 0.0
    steps: list[dict[int, tuple[float, int]]] = [{0: (0.0, 0)}]
    for em, count, reached in zip(ems, counts, accumulate(ems), strict=True):
        guess = min(bisect_left(ends, reached), len(tokens))
        step = {}
        for end in range(max(guess - _SEARCH, 0), min(guess + _SEARCH, len(tokens)) + 1):
            step[end] = min(
                (
                    cost
                    + (ends[end] - ends[start] - em) ** 2
                    + weight * (end - start - count) ** 2,
                    start,
                )
                for start, (cost, _) in steps[-1].items()
                if start <= end
            )
        steps.append(step)
    breaks = [len(tokens)]
    for step in reversed(steps[1:]):
        breaks.append(step[breaks[-1]][1])
    return ["".join(tokens[start:end]) for start, end in pairwise(reversed(breaks))]


def _place(words: list[str], line: Line, height: float) -> Iterator[Word]:
    """Gives each word its share of the line, ending it at a gap in the ink if one is near."""
    widths = [text_width(word) for word in words]
    remaining = sum(widths) + _SPACE * (len(words) - 1)
    gaps, space, length = _gaps(line), _SPACE * line.height, _length(line)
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
        end, following = start + width * em, start + (width + _SPACE) * em
        reach = min(_SNAP * em, width * em / 2)
        near = range(bisect_left(ends, end - reach), min(bisect_left(ends, end + reach), len(gaps)))
        if near and number < len(words):
            mark = max(near, key=lambda i: gaps[i] - _SNAP_COST * abs(ends[i] - end))
            if gaps[mark] > _WORD_GAP * line.height / 2:
                end, following = ends[mark], starts[mark + 1]
        left, right = on_page(start), on_page(end)
        baseline = line.baseline + line.slope * middle + slope * ((left + right) / 2 - middle)
        yield Word(word, left, baseline, right - left, size)
        start, remaining = following, remaining - width - _SPACE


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
