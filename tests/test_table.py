from hypothesis import given, settings
from hypothesis import strategies as st

from ocrserve.document import Block, BlockType, Cell
from ocrserve.table import cells_of, column_count, place, read_cells, with_cells, write_html

SPANNED = (
    '<table><tr><th rowspan="2">Item</th><th colspan="2">Price</th></tr>'
    "<tr><td>net</td><td>a &amp; b<br>&lt;br&gt;</td></tr></table>"
)


def test_cells_go_round_the_spans_above_them():
    assert read_cells(SPANNED) == (
        Cell(0, 0, 2, 1, "Item", header=True),
        Cell(0, 1, 1, 2, "Price", header=True),
        Cell(1, 1, text="net"),
        Cell(1, 2, text="a & b\n<br>"),
    )
    assert write_html(read_cells(SPANNED)) == SPANNED


def test_a_place_without_a_cell_is_written_empty():
    table = with_cells(Block(BlockType.TABLE, ""), [Cell(1, 2, text="b"), Cell(0, 0, 2, 1, "a")])
    assert table.content == (
        '<table><tr><td rowspan="2">a</td></tr><tr><td></td><td>b</td></tr></table>'
    )
    assert [cell.text for cell in cells_of(table)] == ["a", "b"]


def test_wild_spans_make_no_vast_grid():
    cells = read_cells("<table><tr>" + '<td rowspan="9999" colspan="9999">x' * 100)
    assert len(cells) == 100 and column_count(cells) < 400
    assert {cell.row_span for cell in cells} == {1}


spans = st.integers(1, 3)
loose_cells = st.builds(
    Cell, st.just(0), st.just(0), spans, spans, st.sampled_from(["", "<&", "a"])
)


@settings(derandomize=True)
@given(st.lists(st.lists(loose_cells, max_size=4), max_size=5))
def test_placed_cells_never_overlap_and_read_back(rows):
    cells = place(rows)
    places = [
        (cell.row + down, cell.column + across)
        for cell in cells
        for down in range(cell.row_span)
        for across in range(cell.column_span)
    ]
    assert len(places) == len(set(places))
    assert [cell.text for cell in cells] == [cell.text for row in rows for cell in row]
    assert read_cells(write_html(cells)) == cells
