"""Which of the recogniser's readings can be believed. `benchmarks/line_reader.py` measures it.

On a script that it lacks, the recogniser is confident, and leaves the letters out or writes Latin
ones of the same shape. So the main sign is ink that no character accounts for.
"""

import re
from collections.abc import Callable, Sequence

from ocrserve.lines.decoding import Phrase
from ocrserve.lines.look_alikes import RINGS
from ocrserve.lines.models import HEIGHT
from ocrserve.similarity import UNSPACED

MAX_UNREAD = 0.4 * HEIGHT
"""Columns of ink: a little more than one letter."""
MIN_ODDS = 0.9
"""The mean over a line's characters."""
ONE_DOUBT = 0.3
"""Added to their sum, since a lone `0` or `I` may always be an `O` or an `l`."""
SURE_ODDS = 0.97
"""The mean that a line needs on a page whose other lines mostly fail."""
FAILED_SHARE = 0.3
"""Of the length of the page's lines."""
VIETNAMESE_SHARE = 0.01

_VIETNAMESE = re.compile(r"[ơư]|\b(?:và|vào|các|không|công|này|thành|ngày|năm|tháng|phía)\b", re.I)
"""Its letters with two accents are left out, and too narrow to be missed."""
_IDEOGRAPHS = re.compile(f"[{UNSPACED}]+")
_PROSE = re.compile(
    rf"[a-z]{{3}}\W+[A-Za-z][a-z]{{2}}|[a-z]{{6}}|([A-Z]{{3,}} ){{3}}|[{UNSPACED}]{{4}}"
)
"""More than look-alike letters make by chance."""


def trusted(phrases: Sequence[Phrase]) -> list[bool]:
    """For each phrase of one page. What fails elsewhere on the page raises the bar."""
    text = " ".join(phrase.text for phrase in phrases)
    vietnamese = len(_VIETNAMESE.findall(text)) > max(VIETNAMESE_SHARE * text.count(" "), 1)
    foreign = _share(phrases, _is_foreign) > FAILED_SHARE
    poor = _share(phrases, lambda phrase: not _is_legible(phrase, MIN_ODDS)) > FAILED_SHARE
    # An arrow or a box reads as a Chinese character, but a page in Chinese has longer words too.
    ideographs = set(_IDEOGRAPHS.findall(text))
    icons = {*RINGS, *(() if any(run[1:] for run in ideographs) else ideographs)}
    least = SURE_ODDS if poor or foreign else MIN_ODDS
    return [
        not _is_foreign(phrase)
        and _is_legible(phrase, least)
        and phrase.text not in icons
        and (not foreign or bool(_PROSE.search(phrase.text)))
        and (not vietnamese or (phrase.text.isascii() and not phrase.unread))
        for phrase in phrases
    ]


def _is_foreign(phrase: Phrase) -> bool:
    return phrase.unread > MAX_UNREAD


def _is_legible(phrase: Phrase, least: float) -> bool:
    allowance = ONE_DOUBT if least < SURE_ODDS and phrase.text.isascii() else 0
    return bool(phrase.text) and float(phrase.odds.sum()) + allowance >= least * len(phrase.odds)


def _share(phrases: Sequence[Phrase], test: Callable[[Phrase], bool]) -> float:
    whole = sum(phrase.right - phrase.left for phrase in phrases)
    return sum(phrase.right - phrase.left for phrase in phrases if test(phrase)) / max(whole, 1)
