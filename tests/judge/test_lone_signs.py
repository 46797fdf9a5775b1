"""Tables whose values are ticks or dashes, which have no letters to be aligned by."""

import pytest

from ocrserve.judge import judge
from tests.judge.printed import LAYER, READER, findings, grid, line, rows, table, witness

FEATURES = [
    ["Feature", "Basic", "Team", "Business"],
    ["Backups", "✓", "✓", "✓"],
    ["Audit log", "", "", "✓"],
    ["Sharing", "", "✓", "✓"],
    ["Support", "", "✓", ""],
]
pytestmark = [
    pytest.mark.parametrize("source", [LAYER, READER]),
    pytest.mark.parametrize("boxes", [True, False]),
]


def judged(written, source, boxes):
    lines = grid(FEATURES, source=source)
    # A model that loses the last row also ends the table's box above it.
    box = grid(written if written == FEATURES[:-1] else FEATURES)
    verdict = judge([table(written, box if boxes else ())], witness(lines), True)
    return [rows(block) for block in verdict.blocks], findings(verdict)


def test_right_table_is_left_alone(source, boxes):
    assert judged(FEATURES, source, boxes) == ([FEATURES], [])


@pytest.mark.parametrize("lost", range(1, len(FEATURES)))
def test_lost_row_returns_with_its_ticks(source, boxes, lost):
    tables, found = judged([*FEATURES[:lost], *FEATURES[lost + 1 :]], source, boxes)
    assert tables == [FEATURES]
    assert "recovered_text" in found


@pytest.mark.parametrize(
    "audit, sharing",
    [(["", "✓", ""], ["", "✓", "✓"]), (["", "✓", "✓"], ["", "", "✓"])],
    ids=["column", "row"],
)
def test_tick_in_the_wrong_cell_is_disputed(source, boxes, audit, sharing):
    written = [*FEATURES[:2], ["Audit log", *audit], ["Sharing", *sharing], FEATURES[4]]
    assert judged(written, source, boxes) == ([written], ["disputed"])


def test_lost_row_is_no_wrapped_line_though_its_first_cell_is_empty(source, boxes):
    printed = [["Group", *FEATURES[0][:3]], *(["", *row[:3]] for row in FEATURES[1:])]
    printed[1][0], printed[3][2] = "Storage", "✓"
    lines = grid(printed, source=source)
    written = table([*printed[:3], printed[4]], lines if boxes else ())
    assert rows(judge([written], witness(lines), True).blocks[0]) == printed


def test_lost_line_with_another_sign_is_no_row(source, boxes):
    lines = grid(FEATURES, source=source)
    note = [line("See below", 7.5, source=source), line("⇒", 7.5, 40, source)]
    verdict = judge([table(FEATURES, lines if boxes else ())], witness(lines, note), True)
    assert rows(verdict.blocks[0]) == FEATURES


def test_a_lost_tick_returns_from_the_pdfs_text(source, boxes):
    written = [*FEATURES[:3], ["Sharing", "", "", "✓"], FEATURES[4]]
    expected = ([FEATURES], ["recovered_text"]) if source is LAYER else ([written], [])
    assert judged(written, source, boxes) == expected


@pytest.mark.parametrize("dash", ["-", ""], ids=["beside its dash", "in place of its dash"])
def test_a_dash_in_one_cell_is_no_minus_in_the_next(source, boxes, dash):
    printed = [["Year", "Grants", "Fees"], ["1998", "410", "31,207"], ["1999", "-", "33,486"]]
    lines = grid(printed, source=source)
    written = table([*printed[:2], ["1999", dash, "-33,486"]], lines if boxes else ())
    verdict = judge([written], witness(lines), True)
    assert rows(verdict.blocks[0]) == printed if source is LAYER else verdict.flagged


def test_a_minus_may_be_set_at_the_far_side_of_its_own_cell(source, boxes):
    printed = [["Year", "Grants", "Fees and dues"], ["1998", "410", "31,207"], ["1999", "", ""]]
    lines = grid(printed, source=source)
    lines += [line("-", 3, 40, source), line("33,486", 3, 47, source)]
    written = [*printed[:2], ["1999", "", "-33,486"]]
    verdict = judge([table(written, lines if boxes else ())], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, [])
