"""Where a block's text breaks into lines. The model does not say, so the ink's widths must."""

import re
import statistics
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from ocrserve.render.pdf.font import is_wide
from ocrserve.render.pdf.ink import OTHER_SIZE, SPACE, WORD_GAP, Line

_NARROW = frozenset("ijltfrI.,:;'’‘!|/()[]- \n")
_BROAD = frozenset("mwMW@%—")
_HALF_EMPTY = frozenset("，。、；：！？（）「」『』《》【】")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ua4cf\uf900-\ufaff\uff00-\uffef"
_UNSPACED += "\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"(?:[{_UNSPACED}]|[^\s{_UNSPACED}]{{1,60}})\s?")
"""A word, or one character of a script without spaces."""
_SYLLABLE = 2
_SEARCH = 12
"""How many ems a break may lie from where the widths alone would put it."""
_CANDIDATES = 16
_COUNT_COST, _HYPHEN_COST, _RUN_ON_COST = 0.8, 1.0, 25.0
"""Against the square of a line's error in width, in ems."""
_COUNT_TOLERANCE = 0.15


class Row(NamedTuple):
    text: str
    hyphenated: bool = False
    """Its last word goes on in the next row."""


class _Break(NamedTuple):
    offset: int
    width: float
    """Of all the text before it."""
    words: int
    """How many have ended before it."""
    paragraphs: int = 0
    """How many have ended before it."""
    ends_paragraph: bool = False
    hyphenated: bool = False


@lru_cache(maxsize=4096)
def _character_width(character: str) -> float:
    if is_wide(character):
        # A line's length leaves out the empty half of such punctuation.
        return 0.5 if character in _HALF_EMPTY else 1.0
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0.1
    if character in _NARROW:
        return SPACE
    if character in _BROAD:
        return 0.8
    return 0.68 if character.isupper() else 0.5


def text_width(text: str) -> float:
    """About how many ems the text takes in an ordinary typeface."""
    return sum(map(_character_width, text))


def break_lines(text: str, lines: Sequence[Line], hyphenate: bool) -> list[Row]:
    """A row for each line, such that their widths and numbers of words agree best with the ink."""
    breaks = list(_breaks(text, hyphenate))
    widths, whole = [point.width for point in breaks], breaks[-1]
    usual = statistics.median(line.height for line in lines)
    lengths = [
        (line.length + SPACE * line.height)
        / (line.height if line.height > usual * OTHER_SIZE else usual)
        for line in lines
    ]
    scale = whole.width / sum(lengths)
    ems = [length * scale for length in lengths]
    counts = [1 + sum(gap > WORD_GAP * line.height for gap in line.gaps) for line in lines]
    # Gaps tell words only where the ink has about as many of them as the text.
    countable = abs(sum(counts) - whole.words) <= _COUNT_TOLERANCE * whole.words
    count_cost = _COUNT_COST if countable else 0.0

    def cost(start: _Break, end: _Break, em: float, count: int) -> float:
        miscount = end.words + end.hyphenated - start.words - count
        misfit = end.width - start.width - em
        run_on = max(end.paragraphs - end.ends_paragraph - start.paragraphs, 0)
        oddities = _HYPHEN_COST * end.hyphenated + _RUN_ON_COST * run_on
        return misfit * misfit + count_cost * miscount * miscount + oddities

    # For each line: from a break that may end it to the least cost so far, and the break before.
    steps: list[dict[int, tuple[float, int]]] = [{0: (0.0, 0)}]
    for em, count, reached in zip(ems, counts, accumulate(ems), strict=True):
        best = sorted((total, index) for index, (total, _) in steps[-1].items())[:_CANDIDATES]
        earliest = min(index for _, index in best)
        first = max(bisect_left(widths, reached - _SEARCH) - 1, earliest)
        last = min(max(bisect_right(widths, reached + _SEARCH), first), len(breaks) - 1)
        steps.append(
            {
                end: min(
                    (total + cost(breaks[start], breaks[end], em, count), start)
                    for total, start in best
                    if start <= end
                )
                for end in range(first, last + 1)
            }
        )
    chosen = [len(breaks) - 1]
    for step in reversed(steps[1:]):
        chosen.append(step[chosen[-1]][1])
    points = (breaks[index] for index in reversed(chosen))
    return [Row(text[start.offset : end.offset], end.hyphenated) for start, end in pairwise(points)]


def _breaks(text: str, hyphenate: bool) -> Iterator[_Break]:
    """Every place where a line could end."""
    width, paragraphs = 0.0, 0
    yield _Break(0, width, 0)
    for words, match in enumerate(_TOKEN.finditer(text)):
        token = match[0]
        if hyphenate:
            for cut in range(_SYLLABLE, len(token.rstrip(" \n.,;:")) - _SYLLABLE, _SYLLABLE):
                reached = width + text_width(token[:cut])
                yield _Break(match.start() + cut, reached, words, paragraphs, hyphenated=True)
        width += text_width(token)
        paragraphs += token.endswith("\n")
        yield _Break(match.end(), width, words + 1, paragraphs, token.endswith("\n"))
