"""Digits that leave the baseline, however a reader writes them: 10⁶ is not 106."""

import re

from ocrserve.judge.kinds import plain
from ocrserve.similarity import LOWERED, OFF_BASELINE, RAISED, letters

_MARK = re.compile(r" ?\\\( ?(?:\{\})?([\^_])\{?([^{}\\]+)\}? ?\\\)")
_CARET = re.compile(r"(\^)(\{[^{}]*\}|[-+−]?\d*)")
_ON_A_NUMBER = re.compile(rf"\d[.,]? ?([-−]?[{OFF_BASELINE}]+)")


def as_printed(written: str, printed: str) -> str:
    """With the characters that a witness has for them. In code, the caret itself is printed."""

    def shifted(found: re.Match[str]) -> str:
        return found[2].strip("{}").translate(RAISED if found[1] == "^" else LOWERED)

    written = _MARK.sub(shifted, written)
    return written if "^" in printed else _CARET.sub(shifted, written)


def exponents(text: str) -> set[tuple[int, bool]]:
    """Each one's place, and whether it is negative. A footnote's mark on a number is one too."""
    found = _ON_A_NUMBER.finditer(text)
    return {(len(letters(text[: each.start(1)])), "-" in plain(each[1])) for each in found}
