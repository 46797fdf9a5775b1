"""Rows and cells are held against their printed places."""

import pytest

from ocrserve.document import BlockType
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
    table,
    text,
    witness,
)

STATEMENT = [
    ["Date", "Details", "Debit", "Credit"],
    ["01.03.2026", "Harbour dues", "120.00", ""],
    ["02.03.2026", "Ferry tickets", "", "845.50"],
    ["02.03.2026", "Ferry tickets", "", "845.50"],
    ["09.03.2026", "Diesel", "1,310.75", ""],
]
pytestmark = pytest.mark.parametrize("source", [LAYER, READER])


def judged(written, source, boxes=True):
    lines = grid(STATEMENT, source=source)
    verdict = judge([table(written, lines if boxes else ())], witness(lines), True)
    (block,) = verdict.blocks
    return rows(block), findings(verdict)


def test_right_table_is_left_alone_and_gets_its_cells_places(source):
    lines = grid(STATEMENT, source=source)
    verdict = judge([table(STATEMENT, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (STATEMENT, [])
    boxes = [cell.box for cell in verdict.blocks[0].cells if cell.text]
    assert boxes == [pytest.approx(own.box) for own in lines]


@pytest.mark.parametrize("boxes", [True, False])
@pytest.mark.parametrize("lost", range(1, 5))
def test_lost_row_goes_back_with_each_value_under_its_heading(source, lost, boxes):
    written = STATEMENT[:lost] + STATEMENT[lost + 1 :]
    assert judged(written, source, boxes) == (STATEMENT, ["recovered_text"])


def test_lost_row_whose_cells_wrap(source):
    lines = grid(STATEMENT[:3], source=source)
    cells = [("09.03.2026", 5, 0), ("Diesel for", 4.6, 14), ("the tug", 5.4, 14), ("9.75", 5, 40)]
    lines += [line(*cell, source=source) for cell in cells]
    (block,) = judge([table(STATEMENT[:3], lines)], witness(lines), True).blocks
    assert rows(block) == [*STATEMENT[:3], ["09.03.2026", "Diesel for the tug", "9.75", ""]]


def test_row_written_once_too_often_goes(source):
    assert judged([*STATEMENT, STATEMENT[-1]], source) == (STATEMENT, ["corrected"])


def test_credits_under_debit_are_moved(source):
    written = [STATEMENT[0], *([*row[:2], row[2] or row[3], ""] for row in STATEMENT[1:])]
    assert judged(written, source) == (STATEMENT, ["corrected"])


def test_doubt_about_an_emptied_cell_points_at_its_row(source):
    lines = grid(STATEMENT, source=source)
    written = [*STATEMENT[:-1], ["09.03.2026", "Diesel", "", "1,310.75"]]
    (block,) = judge([table(written, lines)], witness(lines), True).blocks
    (emptied,) = (doubt for doubt in block.doubts if not doubt.text)
    assert emptied.box[1::2] == pytest.approx(lines[-1].box[1::2])


def test_changed_amount_is_corrected_or_disputed(source):
    written = [*STATEMENT[:-1], ["09.03.2026", "Diesel", "1,810.75", ""]]
    expected = (STATEMENT, ["corrected"]) if source is LAYER else (written, ["disputed"])
    assert judged(written, source) == expected


def test_table_that_lost_a_column_is_disputed(source):
    written = [[*row[:2], row[2] or row[3]] for row in STATEMENT]
    assert "disputed" in judged(written, source)[1]


def test_of_two_broken_readings_the_one_that_also_lost_text_has_more_errors(source):
    lines = grid(STATEMENT, source=source)
    whole = [[*row[:2], row[2] or row[3]] for row in STATEMENT]
    shorter = [[row[0], row[1].split()[0], row[2]] for row in whole]
    one, other = (judge([table(each, lines)], witness(lines), True) for each in (whole, shorter))
    assert one.failed and other.failed and one.errors < other.errors


@pytest.mark.parametrize("price", ["$ 0.61", "- 0.61", "0.61 %", "( 0.61 )"])
def test_a_row_that_was_shifted_keeps_each_sign_with_its_value(source, price):
    printed = [["Line", "Item", "Count", "Price"], ["", "Almonds", "637", price]]
    printed.append(["2", "Raisins", "688", "0.75"])
    written = [printed[0], [*printed[1][1:], ""], printed[2]]
    verdict = judge([table(written, lines := grid(printed, source=source))], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, ["corrected"])


@pytest.mark.parametrize("is_printed", [True, False])
def test_a_moved_amount_keeps_a_sign_that_is_printed_apart(source, is_printed):
    lines = grid(STATEMENT, source=source) + [line("$", 6, 37, source=source)] * is_printed
    written = [*STATEMENT[:-1], ["09.03.2026", "Diesel", "", "$ 1,310.75"]]
    verdict = judge([table(written, lines)], witness(lines), True)
    amount = "$ 1,310.75" if is_printed or source is READER else "1,310.75"
    assert rows(verdict.blocks[0])[-1][2:] == [amount, ""]


def test_labels_of_a_figure_under_a_table_are_not_its_rows(source):
    lines, labels = grid(STATEMENT, source=source), grid([["2024", "2025"]], 7.5, source=source)
    drawing = line("|", 14)
    blocks = [table(STATEMENT, lines), text("", [*labels, drawing], BlockType.FIGURE)]
    verdict = judge(blocks, witness(lines, labels), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (STATEMENT, [])


def test_lost_last_column_is_not_left_as_loose_text(source):
    printed = [["Item", "Size", "Count", "Amount"], *([w, "M", "2", "31.40"] for w in "ABCD")]
    lines = grid(printed, source=source)
    written = table([row[:3] for row in printed], grid([row[:3] for row in printed]))
    verdict = judge([written], witness(lines), True)
    assert ([rows(block) for block in verdict.blocks], verdict.flagged) == ([printed], True)


def test_table_whose_box_lies_elsewhere_is_still_mended(source):
    lines, above = grid(STATEMENT, 6, source=source), [line("Statement of account", 0)]
    verdict = judge([table(STATEMENT[:-1], grid(STATEMENT))], witness(above, lines), True)
    assert [block.content for block in verdict.blocks[:-1]] == [above[0].text]
    assert rows(verdict.blocks[-1]) == STATEMENT


def test_heading_keeps_its_column_when_its_twin_shares_a_line_with_another(source):
    written = [
        ["Item", "Net", "Tax", "Net"],
        ["Diesel", "3", "7", "65.80"],
        ["Oil", "5", "9", "8.96"],
    ]
    body = grid([[], *written[1:]], columns=(0, 14, 18, 40), source=source)
    headings = [("Item", 0, 0), ("Net Tax", 0, 14), ("Net", 0, 40)]
    lines = [line(*heading, source=source) for heading in headings] + body
    verdict = judge([table(written, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, [])


def test_word_that_repeats_in_a_wrapped_cell_is_not_added_again(source):
    written = [*STATEMENT[:2], ["09.03.2026", "Diesel to diesel generator", "9.75", ""]]
    cells = [("Diesel to", 3, 14), ("09.03.2026", 3.8, 0), ("diesel", 3.8, 14), ("9.75", 3.8, 40)]
    cells.append(("generator", 4.6, 14))
    lines = grid(STATEMENT[:2], source=source) + [line(*cell, source=source) for cell in cells]
    verdict = judge([table(written, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, [])


WRAPPED = [
    ["Date", "Details", "Debit", "Credit"],
    ["02.03.2026", "Ferry tickets northern crossing", "845.50", ""],
    ["02.03.2026", "Ferry tickets northern crossing", "", "12.00"],
    ["02.03.2026", "Ferry tickets northern crossing", "6,524.48", ""],
    ["09.03.2026", "Diesel generator service", "", "65.66"],
]


def wrapped(source):
    """Each row's details take three lines, and its other cells stand beside the middle one."""
    lines = grid(WRAPPED[:1], source=source)
    for index, (date, details, *amounts) in enumerate(WRAPPED[1:]):
        row, parts = 1.5 + 3.2 * index, details.rsplit(" ", 2)
        lines += [line(part, row + 0.9 * at, 14, source) for at, part in enumerate(parts)]
        lines += grid([[date, "", *amounts]], row + 0.9, source=source)
    return lines


@pytest.mark.parametrize("boxes", [True, False])
@pytest.mark.parametrize("lost", range(1, 5))
def test_lost_row_comes_back_whole_among_wrapped_rows_like_it(source, lost, boxes):
    lines, written = wrapped(source), WRAPPED[:lost] + WRAPPED[lost + 1 :]
    (block,) = judge([table(written, lines * boxes)], witness(lines), True).blocks
    assert rows(block) == WRAPPED


def test_amount_that_slipped_into_the_next_wrapped_row_goes_back(source):
    lines, written = wrapped(source), [list(row) for row in WRAPPED]
    written[3][2], written[4][2] = "", "6,524.48"
    (block,) = judge([table(written, lines)], witness(lines), True).blocks
    assert rows(block) == WRAPPED


def test_lost_row_whose_cells_are_printed_as_two_lines(source):
    printed = [[*row, "2", "EUR"] for row in (STATEMENT[0], STATEMENT[1], STATEMENT[4])]
    columns = (0, 14, 40, 54, 64, 70)
    lost = [line("03.03.2026    4711-0815-4242", 1.5, source=source), line("7", 1.5, 64, source)]
    lines = grid([printed[0], [], *printed[1:]], columns=columns, source=source) + lost
    (block,) = judge([table(printed, lines)], witness(lines), True).blocks
    assert rows(block) == [
        printed[0],
        ["03.03.2026", "4711-0815-4242", "", "", "7", ""],
        *printed[1:],
    ]


@pytest.mark.parametrize("in_its_box", [0, 1])
def test_lost_paragraph_close_under_a_table_is_no_part_of_it(source, in_its_box):
    prose = ["Interest accrues daily from 01.04.2026 until the", "whole amount has been paid."]
    lines, lost = grid(STATEMENT, source=source), paragraph(prose, 6.9, column=16, source=source)
    verdict = judge([table(STATEMENT, lines + lost[:in_its_box])], witness(lines, lost), True)
    assert (rows(verdict.blocks[0]), contents(verdict)[1:]) == (STATEMENT, [" ".join(prose)])


def test_word_of_a_lost_row_does_not_take_part_of_a_heading(source):
    lines, heading = grid(STATEMENT, source=source), [line("Diesel due", 12, source=source)]
    blocks = [table(STATEMENT[:-1], ()), text("Diesel due", (), BlockType.HEADING)]
    verdict = judge(blocks, witness(lines, heading), True)
    assert (rows(verdict.blocks[0]), contents(verdict)[1:]) == (STATEMENT, ["Diesel due"])


def test_cell_is_not_taken_for_two_others_with_its_digits(source):
    printed = [["Large", "Small", "Jets", "Valves"], ["3", "1", "18", "3+1"]]
    lines = grid(printed, source=source)
    verdict = judge([table(printed, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, [])


def test_digit_of_a_formula_under_a_table_is_none_of_its_cells(source):
    printed = [["Step", "Value"], ["1", "1,629.24"], ["2", "0,559.61"]]
    lines = grid(printed, source=source)
    lines[2] = line("1", 1.5, source=READER, trusted=False, maths=True)
    formula = [line("u = ∑ ui", 7, maths=True), line("· 6 = 1,5", 7, 14), line("1", 10, 5)]
    blocks = [
        table(printed, lines),
        text(r"u = \sum u_i \cdot 6 = 1,5", formula, BlockType.FORMULA),
    ]
    verdict = judge(blocks, witness(lines, formula), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, [])


@pytest.mark.parametrize("lost", [2, 3])
def test_lost_row_keeps_the_first_line_of_a_tall_cell(source, lost):
    details = ["Diesel", "Diesel generator", "service of", "northern", "harbour tug"]
    printed = [*STATEMENT[:2], ["09.03.2026", "Diesel oil", "7.15", ""]]
    printed.append(["11.03.2026", " ".join(details[1:]), "9.75", ""])
    lines = grid([*printed[:2], [printed[2][0], "", "7.15"]], source=source)
    lines += [line("Diesel", 2.55, 14, source), line("oil", 3.45, 14, source)]
    lines += [line(each, 4.7 + 0.9 * at, 14, source) for at, each in enumerate(details[1:])]
    lines += grid([["11.03.2026", "", "9.75"]], 6.05, source=source)
    written = printed[:lost] + printed[lost + 1 :]
    (block,) = judge([table(written, ())], witness(lines), True).blocks
    assert rows(block) == printed


def test_a_fraction_is_not_rewritten_for_a_value_like_its_numerator(source):
    written = [["a", "b", "c"], ["12", "24", "40"], ["2,5", "5/2√3", "5"], ["31", "47", "58"]]
    printed = [*written[:2], ["2,5", "", "5"], written[3]]
    parts = [("5", 2.6, 14), ("√3", 3, 16), ("2", 3.4, 14)]
    lines = grid(printed, source=source)
    lines += [line(*part, source=source, maths=True) for part in parts]
    lines.sort(key=lambda own: own.box[1])
    (block,) = judge([table(written, lines)], witness(lines), True).blocks
    assert rows(block) == written


def test_a_symbol_is_not_moved_into_a_cell_that_is_taken(source):
    body = [["a)", "10", "□", "■"], ["b)", "20", "■", "□"], ["c)", "30", "□", "□"]]
    lines = [line("x", 0, 14, source=source, maths=True), line("N", 0, 40, source=source)]
    lines += [line("2026", 0, 54, source=source), *grid(body, 1.5, source=source)]
    written = [["x", "N", "2026", ""], *body]
    verdict = judge([table(written, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, ["disputed"])


def test_dollar_signs_that_stand_apart_may_be_read_as_letters(source):
    printed = [["Item", "2025"], ["Cost", "178"], ["Research", "3,423"], ["Total", "3,601"]]
    sign = "$" if source is LAYER else "S"
    lines = grid(printed, source=source, columns=(0, 20))
    lines += [line(sign, row, 17, source=source) for row in (1.5, 4.5)]
    written = [printed[0], ["Cost", "$ 178"], printed[2], ["Total", "$ 3,601"]]
    verdict = judge([table(written, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, [])


def test_lost_row_under_a_heading_that_reaches_over_the_next_column(source):
    body = [["Wiki", "Prose", "3.7B"], ["Code", "Source", "83.0B"], ["Web", "Pages", "3.71T"]]
    lines = [line("Name", 0, source=source), line("Type of the mixture of data", 0, 14, source)]
    lines += grid(body, 1.5, columns=(0, 14, 30), source=source)
    printed = [["Name", "Type of the mixture of data", ""], *body]
    (block,) = judge([table([*printed[:2], printed[3]], lines)], witness(lines), True).blocks
    assert rows(block) == printed


def test_label_of_a_lost_row_goes_to_the_first_column_that_it_spans(source):
    printed = [["No.", "Vessel class", "Dues"], ["1", "Harbour tugs", "7.15"]]
    printed += [["2", "River barges", "9.75"], ["3", "Pilot cutter", "8.40"]]
    lines = grid(printed, columns=(0, 6, 30), source=source)
    lines += grid([["Average of them", "8.43"]], 6, columns=(0, 30), source=source)
    (block,) = judge([table(printed, lines)], witness(lines), True).blocks
    assert rows(block) == [*printed, ["Average of them", "", "8.43"]]


DOSES = [
    ["Group", "Test", "Result", "Unit", "Method", "Note"],
    ["Blood", "Platelets", "212.5", "per nl", "Counted", "Fasting"],
    ["", "Neutrophils", "59.6", "%", "", ""],
    ["", "Haemoglobin", "13.9", "g per dl", "", ""],
]
DOSE_COLUMNS = (0, 10, 26, 36, 48, 60)


def test_lost_row_without_a_first_cell_is_a_row_and_keeps_its_lone_sign(source):
    lines = grid(DOSES, columns=DOSE_COLUMNS, source=source)
    (block,) = judge([table([*DOSES[:2], DOSES[3]], lines)], witness(lines), True).blocks
    assert rows(block) == DOSES


def test_text_that_slipped_into_the_row_below_goes_back(source):
    lines, written = grid(DOSES, columns=DOSE_COLUMNS, source=source), [*map(list, DOSES)]
    written[1][5], written[2][5] = "", "Fasting"
    (block,) = judge([table(written, lines)], witness(lines), True).blocks
    assert rows(block) == DOSES


def test_formula_in_the_wrong_cell_moves_as_it_was_written(source):
    lines, written = grid(DOSES, columns=DOSE_COLUMNS, source=source), [*map(list, DOSES)]
    written[3][2], written[3][4] = "", r"\(13.9\)"
    verdict = judge([table(written, lines)], witness(lines), True)
    written[3][2], written[3][4] = written[3][4], ""
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, ["corrected"])


def test_repeated_headings_do_not_swap_their_columns(source):
    printed = [["Measure", "TOTAL", "RURAL", "TOTAL", "RURAL"]]
    printed += [
        ["Fed", "76.9", "80.0", "12.5", "14.5"],
        ["Weighed", "78.6", "75.0", "85.9", "89.3"],
    ]
    columns = (0, 20, 30, 40, 46)
    lines = grid([[*printed[0][:3], "TOTAL RURAL"], *printed[1:]], columns=columns, source=source)
    verdict = judge([table(printed, lines)], witness(lines), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, [])


@pytest.mark.parametrize("top, home", [(1.8, 2), (1.5, 1)], ids=["between rows", "on a row"])
def test_a_label_that_is_centred_between_two_rows_stays_in_either(top, home, source):
    written = [["Plan", "County", "Members"], ["", "Kern", "71,831"], ["GMC", "Yolo", "20,114"]]
    lines = grid([*written[:2], ["", *written[2][1:]]], source=source)
    lines.append(line("GMC", top, source=source))
    verdict = judge([table(written, lines)], witness(lines), True)
    assert [own[0] for own in rows(verdict.blocks[0])].index("GMC") == home
