"""A dash or a few dots that stand alone can be read as digits, and confidently."""

from collections.abc import Sequence
from statistics import median

from ocrserve.boxes import height, width
from ocrserve.witness import Line

FLAT = 0.25
"""Of the height of the page's median line."""


def without_flat_digits(lines: Sequence[Line], aspect: float) -> list[Line]:
    """Small print is no wider than it is high, digit for digit."""
    least = FLAT * median(height(line.box) for line in lines) if lines else 0

    def is_flat(line: Line) -> bool:
        return height(line.box) < min(least, width(line.box) * aspect / len(line.text))

    return [line for line in lines if not (line.text.isdecimal() and is_flat(line))]
