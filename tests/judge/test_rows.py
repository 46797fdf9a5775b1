"""Whole rows: those that the model ran together, shifted or left out with their table."""

from dataclasses import replace

import pytest

from ocrserve.document import Cell
from ocrserve.judge import judge
from ocrserve.table import with_cells
from tests.judge.printed import (
    LAYER,
    READER,
    Ink,
    doubts,
    findings,
    grid,
    line,
    rows,
    table,
    text,
    witness,
)

CATCH = [
    ["Port", "Cod", "Hake"],
    ["Bergen", "85.1", "14.9"],
    ["Vigo", "17.3", "82.7"],
    ["Cork", "79.8", "20.2"],
    ["Brest", "13.9", "86.1"],
]
FORM = [
    ["Statement", "true", "false"],
    ["Salt water boils", "X", ""],
    ["Tides are lunar", "X", ""],
    ["Ice floats", "X", ""],
]
pytestmark = pytest.mark.parametrize("source", [LAYER, READER])


def judged(written, lines):
    return judge([table(written, lines)], witness(lines), True)


def test_rows_that_were_run_together_are_disputed_and_read_again(source):
    merged = ["Bergen Vigo", "85.1 17.3", "14.9 82.7"]
    verdict = judged([CATCH[0], merged, *CATCH[3:]], grid(CATCH, source=source))
    assert findings(verdict) == ["disputed"] and verdict.failed


def test_a_label_that_joined_the_next_rows_is_disputed_or_doubted(source):
    written = [CATCH[0], ["", "85.1", "14.9"], ["Bergen Vigo", "17.3", "82.7"], *CATCH[3:]]
    verdict = judged(written, grid(CATCH, source=source))
    assert ("disputed" if source is LAYER else "uncertain", "Bergen", "") in doubts(verdict)


def test_a_cross_that_no_reader_saw_is_disputed_or_doubted(source):
    written = [*FORM[:2], ["Tides are lunar", "X", "X"], FORM[3]]
    lines = grid(FORM, columns=(0, 30, 40), source=source)
    inked = replace(witness(lines), ink=Ink((*lines, line("X", 3, 40))))
    verdict = judge([table(written, lines)], inked, True)
    assert doubts(verdict) == [("disputed" if source is LAYER else "uncertain", "X", "")]


def test_two_statements_that_share_one_cross_are_disputed(source):
    written = [*FORM[:2], ["Tides are lunar Ice floats", "X", ""]]
    assert judged(written, grid(FORM, columns=(0, 30, 40), source=source)).flagged


def test_a_wrapped_label_beside_a_value_and_its_error_is_one_row(source):
    lines = grid([*CATCH[:2], ["harbour", "(0.4)", "(0.2)"], *CATCH[3:]], source=source)
    written = [CATCH[0], ["Bergen harbour", "85.1 (0.4)", "14.9 (0.2)"], *CATCH[3:]]
    assert findings(judged(written, lines)) == []


def test_a_label_may_lie_on_each_row_that_it_spans(source):
    lines = grid(CATCH, source=source)
    cells = [Cell(r, c, text=t) for r, row in enumerate(CATCH) for c, t in enumerate(row)]
    cells = [cell for cell in cells if cell.text not in ("Bergen", "Vigo")]
    written = with_cells(table(CATCH, lines), [*cells, Cell(1, 0, 2, text="Bergen Vigo")])
    assert findings(judge([written], witness(lines), True)) == []


def test_lost_amounts_do_not_join_the_headings_that_took_their_row(source):
    verdict = judged([["Bergen", "Cod", "Hake"], *CATCH[2:]], grid(CATCH, source=source))
    assert "disputed" in findings(verdict)


def test_a_lost_heading_over_years_gets_a_row_of_its_own(source):
    printed = [["", "Year", ""], ["Port", "2024", "2025"], *CATCH[1:]]
    assert rows(judged(printed[1:], grid(printed, source=source)).blocks[0]) == printed


def test_a_value_that_the_line_reader_saw_once_is_not_taken_out(source):
    written = [*CATCH[:2], ["Vigo", "82.7", "82.7"], *CATCH[3:]]
    printed = [*CATCH[:2], ["Vigo", "", "82.7"], *CATCH[3:]]
    verdict = judged(written, grid(printed, source=source))
    expected = (printed, ["corrected"]) if source is LAYER else (written, ["disputed"])
    assert (rows(verdict.blocks[0]), findings(verdict)) == expected


def test_an_amount_that_has_a_row_to_itself_is_moved_to_its_column(source):
    verdict = judged([*CATCH, ["196.1", "", ""]], grid([*CATCH, ["", "196.1"]], source=source))
    assert rows(verdict.blocks[0])[-1] == ["", "196.1", ""]


def test_a_lost_table_returns_with_its_dashes(source):
    printed = [*CATCH[:2], ["Vigo", "-", "82.7"], ["Cork", "79.8", "-"], CATCH[4]]
    (block,) = judge([], witness(grid(printed, source=source)), True).blocks
    assert rows(block) == printed


def test_a_short_label_of_a_lost_table_is_not_taken_for_a_speck(source):
    lines = grid([*CATCH[:2], ["", *CATCH[2][1:]], *CATCH[3:]], source=source)
    verdict = judge([], witness(lines, [line("Vigo", 3, source=source, score=0.8)]), True)
    assert (rows(verdict.blocks[0]), verdict.flagged) == (CATCH, source is READER)


def test_a_pages_number_takes_no_value_from_a_lost_row_without_boxes(source):
    printed = [*CATCH, ["Oban", "7", "93"]]
    lines = [*grid(printed, source=source), line("7", 38, 40, source=source)]
    verdict = judge([table(CATCH, ()), text("7", ())], witness(lines), True)
    assert rows(verdict.blocks[0]) == printed
    assert [block.content for block in verdict.blocks[1:]] == ["7"]


@pytest.mark.parametrize("cells", [["10", "20", "30"], ["yes", "no", "partly"]])
def test_a_lost_row_whose_cells_find_no_columns_of_their_own_is_read_again(source, cells):
    written = [[port, cod, "", "", ""] for port, cod, _ in CATCH]
    printed = [*written, ["Total", "196.1", *cells]]
    verdict = judged(written, grid(printed, columns=(0, 14, 28, 42, 56), source=source))
    assert findings(verdict) == ["disputed"] and verdict.failed
    assert " ".join(rows(verdict.blocks[0])[-1]).split() == printed[-1]


@pytest.mark.parametrize(
    ("below", "found"),
    [
        (["Total", "196.1"], ["disputed", "recovered_text"]),
        (["1", "Weighed on landing, with the ice but without the crates."], ["recovered_text"]),
    ],
    ids=["total", "footnote"],
)
def test_a_lost_row_that_returns_as_text_under_its_table_is_read_again(source, below, found):
    lines = grid(CATCH, source=source)
    apart = grid([below], row=1.5 * len(CATCH) + 3, source=source)
    verdict = judge([table(CATCH, lines)], witness(lines, apart), True)
    assert verdict.blocks[1].content == " ".join(below)
    assert (findings(verdict), bool(verdict.failed)) == (found, "disputed" in found)
