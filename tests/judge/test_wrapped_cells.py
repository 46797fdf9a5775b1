"""Cells of several lines, and the lines beside a table that are no cells."""

import pytest

from ocrserve.judge import judge
from tests.judge.printed import LAYER, READER, contents, findings, line, rows, table, witness

pytestmark = pytest.mark.parametrize("source", [LAYER, READER])


def typeset(printed, source, columns=(0, 22, 44), row_gap=0.5):
    """The lines of cells that wrap at each `|`, and the cells' texts."""
    lines, top = [], 0
    for row in printed:
        for cell, column in zip(row, columns, strict=False):
            parts = enumerate(filter(None, cell.split("|")))
            lines += [line(part, top + 0.8 * at, column, source) for at, part in parts]
        top += 0.8 * max(cell.count("|") + 1 for cell in row) + row_gap
    return lines, [[cell.replace("|", " ") for cell in row] for row in printed]


@pytest.mark.parametrize(
    "headings",
    [
        ("number of|food outlets|1996/7", "number of food|outlets 1992/3"),
        ("Schools in|original sample", "Schools|in original sample|that took part"),
        ("Schools|in original sample|that took part", "Schools in|original sample"),
    ],
)
def test_headings_with_the_same_words_keep_their_own_lines(source, headings):
    body = [["Spain", "79.5", "177.0"], ["Italy", "114.6", "296.1"]]
    lines, printed = typeset([["Country", *headings], *body], source)
    verdict = judge([table(printed, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, [])
    lefts = [cell.box[0] for cell in verdict.blocks[0].cells]
    assert lefts[:3] == pytest.approx(lefts[3:6])


STANDARDS = [
    ["Group", "General test", "Other test"],
    ["Content|standards", "Grade level", "Extended"],
    [
        "Students who|take part",
        "All who follow|the usual course|of their year",
        "Those who|need help",
    ],
    ["Reporting", "Every spring", "On request"],
]


@pytest.mark.parametrize("lost", [1, 2])
def test_lost_row_of_wrapped_text_is_one_row(source, lost):
    lines, printed = typeset(STANDARDS, source)
    written = printed[:lost] + printed[lost + 1 :]
    assert rows(judge([table(written, lines)], witness(lines), True).blocks[0]) == printed


def test_last_line_of_a_lost_row_does_not_join_the_next_row(source):
    shares = [["Group", "Butter", "Margarine"], ["Astra", "None", "Fruit"]]
    shares += [["Vedial", "Little", "Prima, Hubert,|Le Fleurier,|Tournolive"], ["Own", "26", "19"]]
    lines, printed = typeset(shares, source, row_gap=-0.05)
    written = [*printed[:2], printed[3]]
    assert rows(judge([table(written, lines)], witness(lines), True).blocks[0]) == printed


def test_lost_total_with_no_label_is_a_row(source):
    costs = [["Item", "Cost", "Share"], ["Pay", "962,000", "73%"], ["Fringe", "352,000", "27%"]]
    lines, printed = typeset([*costs, ["", "1,314,000", ""]], source)
    assert rows(judge([table(costs, lines)], witness(lines), True).blocks[0]) == printed


def test_lost_note_that_ends_in_a_year_is_no_row(source):
    lines, printed = typeset([["Name", "Share"], ["Casino", "24.8"], ["Auchan", "15.7"]], source)
    note = line("Source: Secodip, 1997", 4.2, source=source)
    verdict = judge([table(printed, lines)], witness(lines, [note]), True)
    assert (rows(verdict.blocks[0]), contents(verdict)[1:]) == (printed, [note.text])
