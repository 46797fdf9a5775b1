"""Which of the recogniser's readings can be believed."""

import re
from collections.abc import Sequence

from ocrserve.lines.decoding import Phrase
from ocrserve.lines.models import HEIGHT

MIN_ODDS = 0.9
MAX_UNREAD = 0.4 * HEIGHT
FOREIGN_SHARE = 0.4

_MATHS = re.compile("[∀-⋿ℎℏℑ℘ℜα-ωϐ-ϵ√^]")


def trusted(phrases: Sequence[Phrase]) -> list[bool]:
    """For each phrase of one page."""
    sound = [bool(p.text) and p.odds.mean() >= MIN_ODDS and p.unread <= MAX_UNREAD for p in phrases]
    widths = [phrase.right - phrase.left for phrase in phrases]
    doubted = sum(width for width, good in zip(widths, sound, strict=True) if not good)
    if doubted > FOREIGN_SHARE * sum(widths):
        return [False] * len(phrases)
    return [bool(each) for each in sound]


def looks_like_maths(text: str) -> bool:
    return bool(_MATHS.search(text))
