"""Lines that the detector joined across the gutter between two columns."""

import pytest

from ocrserve.lines.gutters import parted_at_gutters
from tests.judge.printed import READER, line, paragraph

LEFT, RIGHT = "the supplier shall deliver all", "payment is due within the month"
ASPECT = 0.7


def texts(lines):
    return [own.text for own in parted_at_gutters(lines, ASPECT)]


@pytest.mark.parametrize("row", [-1, 3], ids=["first line", "last line"])
def test_a_line_is_parted_where_the_next_column_starts(row):
    joined = line(f"{LEFT}  {RIGHT}", row, source=READER)
    columns = paragraph([LEFT] * 3) + paragraph([RIGHT] * 3, column=len(LEFT) + 2)
    left, right, *rest = parted_at_gutters([joined, *columns], ASPECT)
    assert (left.text, right.text, rest) == (LEFT, RIGHT, columns)
    assert right.box[0] == columns[-1].box[0] and len(right.scores) == len(right.words)


def test_a_wide_space_in_justified_text_parts_nothing():
    printed = [f"{LEFT}  {RIGHT}", f"{LEFT}s {RIGHT}", f"{RIGHT} {LEFT}", f"an {LEFT} {RIGHT}"]
    assert texts(paragraph(printed)) == printed


def test_a_clauses_number_keeps_its_hanging_text():
    lines = [line(f"(a)  {LEFT}", 0), *paragraph([RIGHT] * 3, 1, column=5)]
    assert texts(lines) == [own.text for own in lines]
