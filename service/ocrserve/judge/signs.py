"""The signs that give a number its meaning: a minus, a unit, a bound, the brackets of a loss."""

import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from ocrserve.judge.kinds import plain

_MINUS = r"(?<![\w-])-(?!-)|(?<=\d)-(?![\w-])"
"""Statements also print it after the amount. A hyphen or a row of dashes is none."""
READABLE = re.compile(rf"{_MINUS}|[%‰$€£¥<>≤≥]|\((?=[$€£¥]?[\d.,]+%?\))")
TYPED = re.compile(rf"{READABLE.pattern}|[+±=≠△▲▽▼¢֏؋৳฿៛₠-₿]")
"""The line reader lacks the others, or takes them for each other or for dashes."""
TYPED_IN_A_CELL = re.compile(rf"{TYPED.pattern}|[()]")
"""Round an amount such as `(1 250)`. In text, a bracket may be a formula's, and only drawn."""
BESIDE_ANY_WORD = re.compile(
    r"[+±=≠<>≤≥↑↓☐☑☒✓✔✗✘]|(?<=[A-Z])-(?![\w-])|(?<![\w-])-(?=[A-Z]+\$|[A-Z]{3}\b)"
)
"""With the minus of `A-` and of `-EUR`. Only the PDF's count, since ticks are often drawn."""
_QUOTES = re.compile("['\"`‘’“”]")
_MATHS_DELIMITER = re.compile(r"\\[()]")


class Side(NamedTuple):
    """What one reading has between a number and the next word."""

    loose: str = ""
    """The signs that stand by themselves."""
    is_sure: bool = False
    """Those are not a bullet, a speck, or part of another cell or of a difference."""
    beyond: str = ""
    """Signs that the other reading may have with the number, such as the next word's first."""


class Setting(NamedTuple):
    """A number as one reading has it."""

    before: Side
    text: str
    after: Side

    def has_more_than(self, other: "Setting", signs: re.Pattern[str]) -> bool:
        """Either may set a sign close or apart. One that is close may be on the other side."""
        before, after = (side.loose if side.is_sure else "" for side in (self.before, self.after))
        text = " ".join(map(bare, (before, self.text, after)))
        start, end = len(facing(text, 1)), len(text) - len(facing(text, -1))
        spare = [Counter(bare(o.loose + o.beyond)) for o in (other.before, Side(), other.after)]
        shared = Counter(bare(other.text))
        found = set(signs.findall(text))
        for at, sign in (each for each in enumerate(text) if each[1] in found):
            own = spare[(at >= start) + (at >= end)]
            stock = own if own[sign] else shared
            if not stock[sign]:
                return True
            stock[sign] -= 1
        return False


def bare(text: str) -> str:
    return plain(_MATHS_DELIMITER.sub("", text))


def facing(text: str, step: int) -> str:
    """The signs with which a text starts, or with `step` -1 those with which it ends."""
    return "".join(takewhile(lambda each: not each.isalnum(), text[::step]))[::step]


def inner(text: str) -> str:
    """From its first letter or digit to its last, without case or quotes."""
    text = _QUOTES.sub("", bare(text)).casefold()
    return text.removeprefix(facing(text, 1)).removesuffix(facing(text, -1))
