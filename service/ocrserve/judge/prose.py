"""What is printed beside a paragraph is no part of it, even where the model's box takes it in."""

from collections.abc import Sequence

from ocrserve.boxes import on_one_baseline, union
from ocrserve.judge.kinds import is_prose
from ocrserve.judge.rows import printed_rows
from ocrserve.witness import Line


class Prose:
    def __init__(self, lines: Sequence[Line]) -> None:
        """The lines of one passage, which has at least one."""
        rows = printed_rows(lines)
        self._first, self._last = rows[0][0].box, rows[-1][-1].box
        self._left, _, self._right, _ = union(line.box for line in lines)
        self._is_running = len(rows) > 1 and 2 * sum(map(is_prose, lines)) > len(lines)

    def has_beside(self, line: Line) -> bool:
        """A clause's number may open it, and an amount may close it."""
        before = line.box[2] <= self._left and not on_one_baseline(line.box, self._first)
        after = line.box[0] >= self._right and not on_one_baseline(line.box, self._last)
        return self._is_running and (before or after)
