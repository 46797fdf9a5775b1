"""Cells of several lines, and the lines beside a table that are no cells."""

import pytest

from ocrserve.judge import judge
from ocrserve.judge.pairing import Baselines
from ocrserve.similarity import letters
from tests.judge.printed import LAYER, READER, contents, findings, grid, line, rows, table, witness

pytestmark = pytest.mark.parametrize("source", [LAYER, READER])


def typeset(printed, source, columns=(0, 22, 44), row_gap=0.5, top=0):
    """The lines of cells that wrap at each `|`, and the cells' texts."""
    lines = []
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


def tight_headings(source):
    """Three times two headings, set so close that their lines run together."""
    lines = [line("Dose", 1.6, 0, source), line(" ".join(["weight  total"] * 3), 1.6, 8, source)]
    lines += [line("Share", 0, 16 + 14 * at, source) for at in range(3)]
    lines += [line("Body", 0.8, 8, source), line("of", 0.8, 44, source)]
    lines += [line("of    Body", 0.8, column, source) for column in (16, 30)]
    body = [[f"{100 * row + at}" for at in range(11, 18)] for row in (1, 2)]
    lines += grid(body, 3, (0, 8, 16, 22, 30, 36, 44), source=source)
    return lines, [["Dose", *["Body weight", "Share of total"] * 3], *body]


def test_headings_whose_lines_run_together_get_the_words_above_their_columns(source):
    lines, printed = tight_headings(source)
    verdict = judge([table(printed, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, [])
    lefts = [cell.box[0] for cell in verdict.blocks[0].cells]
    assert lefts[:7] == pytest.approx(lefts[7:14])


def test_such_headings_in_each_others_columns_do_not_pass(source):
    lines, printed = tight_headings(source)
    written = [["Dose", *["Share of total", "Body weight"] * 3], *printed[1:]]
    verdict = judge([table(written, lines)], witness(lines), True)
    assert verdict.flagged or rows(verdict.blocks[0]) == printed


def test_two_tables_with_the_same_headings_need_no_boxes(source):
    head = ["Country|of origin", "Exports|(n)", "Imports|(n)"]
    first, one = typeset([head, ["Spain", "79.5", "177.0"], ["Italy", "114.6", "296.1"]], source)
    second, other = typeset(
        [head, ["Spain", "12.3", "45.8"], ["Italy", "7.2", "9.4"]], source, top=9
    )
    verdict = judge([table(one, []), table(other, [])], witness(first, second), True)
    assert ([rows(block) for block in verdict.blocks], findings(verdict)) == ([one, other], [])
    paired, _ = Baselines(first + second).pair([list(map(letters, row)) for row in other])
    assert paired[0][1] == second[0].box[1]


def test_years_on_different_lines_of_the_headings_are_no_joined_rows(source):
    head = ["Country|of origin|by sea", "Exports|2019", "Share of|all goods|2019"]
    lines, printed = typeset([head, ["Spain", "79.5", "17.0"], ["Italy", "114.6", "29.1"]], source)
    verdict = judge([table(printed, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, [])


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
