"""What the witness supplies is written where it belongs: in its cell, or as an item's number."""

from dataclasses import replace

import pytest

from ocrserve.document import BlockType, Cell
from ocrserve.judge import judge
from ocrserve.table import cells_of, with_cells
from tests.judge.printed import findings, grid, line, rows, table, text, witness

HEAD = ["Port", "Cargo", "Tonnes"]
COLUMNS = (0, 14, 30)


@pytest.mark.parametrize(
    "printed, marker, content",
    [
        ("12. Either party may end it", "12.", "Either party may end it"),
        ("Termination. Either party may end it", None, "Termination. Either party may end it"),
    ],
)
def test_an_items_wrong_number_gives_way_to_the_print(printed, marker, content):
    lines = [line(printed, 0)]
    item = text("Either party may end it", lines, BlockType.LIST_ITEM, marker="1.")
    [block] = judge([item], witness(lines), True).blocks
    assert (block.marker, block.content) == (marker, content)


def test_a_lost_row_goes_beside_the_label_that_spans_it():
    printed = [HEAD, ["Bergen", "Timber", "410"], ["", "Cement", "275"], ["", "Gravel", "938"]]
    lines = grid(printed, columns=COLUMNS)
    short = table([*printed[:2], printed[3]], lines)
    cells = [replace(c, row_span=2) if c.text == "Bergen" else c for c in cells_of(short) if c.text]
    [block] = judge([with_cells(short, cells)], witness(lines), True).blocks
    assert rows(block) == [HEAD, printed[1], ["Cement", "275"], ["Gravel", "938"]]
    assert Cell(1, 0, row_span=3, text="Bergen") in [replace(c, box=None) for c in cells_of(block)]


def test_a_value_that_is_printed_in_one_line_with_its_neighbour_is_corrected_in_its_own_cell():
    printed = [HEAD, ["Bergen", "Timber", "410"], ["Narvik", "Iron ore", "275"]]
    lines = [
        *grid(printed, columns=COLUMNS),
        line("Bodø", 4.5),
        line("Refined cooking 938", 4.5, 14),
    ]
    verdict = judge(
        [table([*printed, ["Bodø", "Refined cooking", "988"]], lines)], witness(lines), True
    )
    assert rows(verdict.blocks[0])[-1] == ["Bodø", "Refined cooking", "938"]
    assert findings(verdict) == ["corrected"]


def test_a_currency_sign_in_an_empty_cell_is_no_lost_value():
    printed = [HEAD, ["Bergen", "Timber", "410"], ["Narvik", "$", "275"], ["Bodø", "Fish", "938"]]
    lines = grid(printed, columns=COLUMNS)
    written = [*printed[:2], ["Narvik", "", "$275"], printed[3]]
    verdict = judge([table(written, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, [])
