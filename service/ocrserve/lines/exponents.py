"""Raised digits after a number, which the recogniser often reads as more of that number."""

import re
from collections.abc import Sequence
from statistics import median_high

import numpy as np

from ocrserve.similarity import RAISED

LEAST_RISE = 0.35
"""Of its foot, in heights of the digit before it. That of an old-style 1 after a 9 is less."""

_NUMBER = re.compile(r"[0-9](?:[-–−.,]?[0-9])+")


def with_exponents(characters: list[str], ink: np.ndarray, edges: Sequence[int]) -> list[str]:
    """`edges` has the column at which each character's share of the strip starts, and the end."""
    text = "".join(character[0] for character in characters)
    if not (numbers := list(_NUMBER.finditer(text))):
        return characters
    rows = np.logical_or.reduceat(ink, np.minimum(edges[:-1], ink.shape[1] - 1), axis=1)
    tops, feet = rows.argmax(axis=0).tolist(), (len(ink) - rows[::-1].argmax(axis=0)).tolist()
    baseline, characters = median_high(feet), list(characters)

    def is_raised(at: int, base: int) -> bool:
        foot = min(feet[base], baseline)  # A speck under the base must not lower it.
        return tops[at] < tops[base] and foot - feet[at] > LEAST_RISE * (foot - tops[base]) > 0

    for number in numbers:
        digits = [at for at in range(*number.span()) if text[at].isdecimal()]
        for count, base in enumerate(digits[:-1], 1):
            if all(is_raised(at, base) for at in digits[count:]):
                rest = slice(base + 1, number.end())
                characters[rest] = text[rest].translate(RAISED)
                break
    return characters
