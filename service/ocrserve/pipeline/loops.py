"""Notices a model that has begun to repeat itself.

Paper repeats itself too (dot leaders, empty cells, refrains), so repetition alone proves nothing.
It is a loop once there is more of it than a page can hold, or once it lands on the same spot.
"""

import re
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass

CHECK_EVERY = 512
"""Characters of output between checks."""
MOST_IN_A_ROW = 400
"""More dots, cells or words than a page has side by side."""
MOST_LINES = 150
"""More lines, rows or blocks than a page has."""
MOST_ON_ONE_SPOT = 4
"""Identical blocks with identical boxes."""
TOO_MUCH_TEXT = ((10, 5_000), (3, 10_000))
"""Pairs of repeats and the visible characters in them: an ordinary page, and a dense one."""
WIDE_CHARACTER = 3
"""A Chinese, Japanese or Korean character takes the room of so many others."""
MOST_LINES_IN_GROUPS = (10, 300)
"""Repeats of a group of lines, and the lines in them."""
TEXT_LAYER_SLACK = 1.25
"""How much longer than the PDF's own text an honest reading can be."""

# A period is found from the previous occurrence of the tail; a longer tail sees past shorter
# periods nested in it, such as the cells of a row.
_TAILS = (32, 256, 2048)
_FEWEST_REPEATS = 3
# Numbers can count in groups of units, as in "0 0 7 0 0 8". Real loops had groups of up to ten.
_GROUPS = range(1, 17)
# Each starts with a plain character, so that `re` can skip the text in between.
_BOX = re.compile(r"<(?:loc_\d{1,4}>(?:<loc_\d{1,4}>){3}|\|det\|>[^<]{0,400}<\|/det\|>)")
_NUMBER = re.compile("[0-9][0-9]{0,8}")
_LONGEST_BOX = 420
_BOX_OR_NUMBER = re.compile(f"({_BOX.pattern})|({_NUMBER.pattern})")
_MARKUP = re.compile(r"<\|ref\|>[^<]{0,40}|<[^<>]{1,40}>")
_WIDE = re.compile("[\u2e80-\ud7af]")
_LINE_END = re.compile(r"\n|</tr>|<nl>")


@dataclass(frozen=True)
class Loop:
    good_until: int
    """Where the first repeat ends: the text before this is worth keeping."""
    period: int
    """In characters."""
    exact: bool
    """False if numbers or boxes change from one repeat to the next."""


def _visible_length(text: str) -> int:
    return _room(_MARKUP.sub("", _BOX.sub("", text)))


def _room(text: str) -> int:
    wide = 0 if text.isascii() else len(_WIDE.findall(text))
    return len(text) + (WIDE_CHARACTER - 1) * wide


def _lines(text: str) -> int:
    return sum(bool(_visible_length(line)) for line in _LINE_END.split(text))


def _per_repeat(measure: Callable[[str], int], unit: str) -> int:
    """The unit may start inside a tag, so measure it between two copies of itself."""
    return measure(unit * 3) - measure(unit * 2)


def _repeating_tails(text: str) -> Iterator[tuple[str, int]]:
    """Each unit with which the text ends several times over, and how many times."""
    seen = set()
    for length in _TAILS:
        earliest = max(len(text) - length - len(text) // _FEWEST_REPEATS, 0)
        previous = text.rfind(text[-length:], earliest, len(text) - 1)
        if previous < 0:
            return
        period = len(text) - length - previous
        if period in seen:
            continue
        seen.add(period)
        unit, repeats = text[-period:], 1
        while text.endswith(unit, 0, len(text) - repeats * period):
            repeats += 1
        if repeats >= _FEWEST_REPEATS:
            yield unit, repeats


def _exceeds_a_page(unit: str, repeats: int) -> bool:
    if repeats >= (MOST_LINES if _LINE_END.search(unit * 2) else MOST_IN_A_ROW):
        return True
    times, lines = MOST_LINES_IN_GROUPS
    if repeats >= times and _per_repeat(_lines, unit) * repeats >= lines:
        return True
    visible = _per_repeat(_visible_length, unit) * repeats
    return any(repeats >= times and visible >= length for times, length in TOO_MUCH_TEXT)


def _steady_repeats(numbers: list[int], per_unit: int, group: int) -> int:
    """Over how many of the last units every number of a group goes up by a step of its own."""
    index, stride = len(numbers) - 1, per_unit * group
    while index >= 2 * stride:
        if numbers[index] + numbers[index - 2 * stride] != 2 * numbers[index - stride]:
            break
        index -= 1
    return (len(numbers) - 1 - index) // per_unit + 2


def _exact_loop(text: str, may_be_real: bool) -> Loop | None:
    for unit, repeats in _repeating_tails(text):
        on_one_spot = repeats >= MOST_ON_ONE_SPOT and _BOX.search(unit * 2)
        vouched_for = may_be_real and _per_repeat(_visible_length, unit)
        if on_one_spot or (not vouched_for and _exceeds_a_page(unit, repeats)):
            start = len(text) - repeats * len(unit)
            while start and text[start - 1] == text[start - 1 + len(unit)]:
                start -= 1
            return Loop(start + len(unit), len(unit), exact=True)
    return None


def _shrink(text: str) -> str:
    return _NUMBER.sub("0", _BOX.sub("\n", text))


class _Skeleton:
    """A growing text with every box and number shrunk to one character."""

    def __init__(self) -> None:
        self._settled, self._length = "", 0

    def of(self, text: str) -> str:
        """`text` begins with that of the previous call; only its end is looked at again."""
        rest = text[self._length :]
        cut = max(len(rest) - _LONGEST_BOX, 0)
        cut = next(
            (box.start() for box in _BOX.finditer(rest) if box.start() < cut < box.end()), cut
        )
        cut = len(rest[:cut].rstrip(string.digits))
        self._settled += _shrink(rest[:cut])
        self._length += cut
        return self._settled + _shrink(rest[cut:])


def _counting_loop(text: str, skeleton: str) -> Loop | None:
    """Repeats that differ only in their boxes and in numbers that count."""
    for unit, repeats in _repeating_tails(skeleton[: -_TAILS[0]]):
        if not _exceeds_a_page(unit, repeats):
            continue
        # The last characters may end in half a box or number, and were left out above.
        matches = list(_BOX_OR_NUMBER.finditer(text))
        if per_unit := unit.count("0"):
            count = skeleton[: -_TAILS[0]].count("0")
            numbers = [int(match[2]) for match in matches if match[2]][:count]
            steady = max(_steady_repeats(numbers, per_unit, group) for group in _GROUPS)
            repeats = min(repeats, steady)
        if _exceeds_a_page(unit, repeats):
            end = len(skeleton) - _TAILS[0] - (repeats - 1) * len(unit)
            for match in matches:
                if match.start() < end:
                    end += len(match[0]) - 1
            return Loop(end, len(unit), exact=False)
    return None


class LoopWatch:
    """Follows one reading as it is written."""

    def __init__(self, text_layer: str = "") -> None:
        self.text = ""
        self.loop: Loop | None = None
        self._checked = 0
        self._honest_length = _room(text_layer) * TEXT_LAYER_SLACK
        self._skeleton = _Skeleton()

    def feed(self, more: str) -> Loop | None:
        self.text += more
        while self.loop is None and self._checked + CHECK_EVERY <= len(self.text):
            self._checked += CHECK_EVERY
            text = self.text[: self._checked]
            self.loop = self._loop_in(text)
        return self.loop

    def _loop_in(self, text: str) -> Loop | None:
        if _room(text) >= self._honest_length:  # Much quicker to tell than the visible length.
            loop = _exact_loop(text, False) or _counting_loop(text, self._skeleton.of(text))
            if not loop or _visible_length(text) >= self._honest_length:
                return loop
        return _exact_loop(text, may_be_real=True)

    @property
    def good_text(self) -> str:
        return self.text[: self.loop.good_until] if self.loop else self.text
