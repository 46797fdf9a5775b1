"""Models write a footnote's mark as maths, which must not shield the text round it."""

import pytest

from ocrserve.judge import judge
from tests.judge.printed import (
    LAYER,
    READER,
    contents,
    findings,
    grid,
    line,
    paragraph,
    rows,
    text,
    witness,
)


@pytest.mark.parametrize("source", [LAYER, READER])
def test_a_lost_line_beside_a_mark_comes_back(source):
    lines = paragraph(
        ["2 The report is dated March 2019, and", "is in the AD docket."], source=source
    )
    written = text(r"\(^{2}\) The report is dated March 2019, and", lines)
    verdict = judge([written], witness(lines), True)
    assert contents(verdict) == [f"{written.content} is in the AD docket."]


def test_a_lost_table_of_numbers_comes_back_on_a_page_with_a_mark():
    printed = [["Country", "Fund", "Total"], ["Cyprus", "0.21", "0.21"], ["Malta", "0.28", "0.72"]]
    note = [line("7 Projects above the threshold", 12)]
    written = text(r"\(^{7}\) Projects above the threshold", note)
    verdict = judge([written], witness(grid(printed), note), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, ["recovered_text"])


@pytest.mark.parametrize("source", [LAYER, READER])
@pytest.mark.parametrize(("amount", "found"), [("1,284", []), ("1,234", ["disputed"])])
def test_a_number_that_carries_a_mark_is_checked(source, amount, found):
    lines = [line("The fleet landed 1,284a tonnes in the year", 0, source=source)]
    written = rf"The fleet landed {amount}\(^{{a}}\) tonnes in the year"
    verdict = judge([text(written, lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([written], found)


def test_a_name_that_was_lost_before_its_mark_is_disputed():
    lines = [line("Benjamin Germain Lee4, and Jacob Carlson", 0)]
    written = r"Benjamin Germain \(^{4}\), and Jacob Carlson"
    assert findings(judge([text(written, lines)], witness(lines), True)) == ["disputed"]
