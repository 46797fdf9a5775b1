"""Where some of a leader's dots escaped being wiped out, the last reads as a decimal point."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ocrserve.boxes import overlap_across
from ocrserve.witness import Line

_LED = re.compile(r"\.\.\d+$")
_AFTER_DOTS = re.compile(r"\.+(\d+)")


def without_leaders(lines: Sequence[Line]) -> list[Line]:
    """A number loses its point if another in its column follows several."""
    ends = [line.words[-1].box or line.box for line in lines if _LED.search(line.text)]

    def bare(line: Line) -> Line:
        number = _AFTER_DOTS.fullmatch(line.text)
        if not (number and any(overlap_across(end, line.box) > 0 for end in ends)):
            return line
        word = replace(line.words[-1], text=number[1])
        return replace(line, text=word.text, words=(word,), scores=line.scores[-1:])

    return list(map(bare, lines))
