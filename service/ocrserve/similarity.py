"""The one way in which texts are parted into words and compared, in any script."""

import re
import unicodedata

from rapidfuzz.distance import Indel

UNSPACED = "\u2e80-\u2fdf\u3001-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff01-\uff9f"
"""Chinese and Japanese characters and punctuation, as ranges for a regular expression."""
OFF_BASELINE = "¹²³⁰⁴-⁾₀-₎"
"""Raised and lowered digits and their signs, likewise. Python's `\\d` lacks them."""
RAISED = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")
LOWERED = str.maketrans("0123456789+-−–()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎")
_DOTS = ".·…"
_LEADER = rf"[{_DOTS}]{{4,}}+"
WORD = re.compile(rf"{_LEADER}|[{UNSPACED}]|(?:[^\s{_DOTS}{UNSPACED}]++|(?!{_LEADER})[{_DOTS}])++")

_NOT_LETTERS = re.compile(r"[\W_]+")


def split_words(text: str) -> list[str]:
    """The text between spaces. A Chinese or Japanese character, or a row of dots, is one word."""
    return WORD.findall(text)


def letters(text: str) -> str:
    """Only the letters and digits, without case, ligatures or width variants."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded if folded.isalnum() else _NOT_LETTERS.sub("", folded)


def likeness(one: str, other: str) -> float:
    """The share of two texts' letters that they have in common, in order: from 0 to 1."""
    return Indel.normalized_similarity(letters(one), letters(other))


def is_value(key: str) -> bool:
    """Mostly digits."""
    return 2 * sum(map(str.isdigit, key)) >= len(key) > 0


def is_currency_sign(text: str) -> bool:
    return len(text) == 1 and unicodedata.category(text) == "Sc"
