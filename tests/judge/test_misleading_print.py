"""Tables whose print could be taken for something else."""

import pytest

from ocrserve.judge import judge
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.passages import printed_text, printed_words
from tests.judge.printed import (
    READER,
    findings,
    grid,
    line,
    paragraph,
    rows,
    table,
    text,
    witness,
)


def judged(written, lines):
    verdict = judge([table(written, lines)], witness(lines), True)
    return rows(verdict.blocks[0]), findings(verdict)


def test_two_columns_that_run_leftwards_under_a_centred_heading_are_not_swapped():
    printed = [["الفائدة", "المبلغ"], ["العقد", "13"], ["البنك", "70"], ["تقرير", "14"]]
    lines = grid(printed[:1], columns=(30, 0)) + grid(printed[1:], 1.5, (50, 0))
    assert judged(printed, lines) == (printed, [])


def test_a_table_beside_a_column_of_text_needs_no_boxes():
    printed = [["Item", "Sum"], ["Shall certificate", "5"], ["Certificate office", "9"]]
    printed += [["Either", "5"], ["Office", "9"]]
    lines = grid([printed[0]], 0, (0, 14)) + grid(printed[3:], 8, (0, 14))
    lines += paragraph(["Shall", "certificate"], 2) + paragraph(["Certificate", "office"], 5)
    lines += [line("5", 2.4, 14), line("9", 5.4, 14)]
    sentence = "the supplier shall deliver all of the goods within {} days of the written notice"
    prose = [sentence.format(days) for days in range(10)]
    beside = paragraph(prose, 0.2, column=25)
    blocks = [table(printed, []), text(" ".join(prose), [])]
    verdict = judge(blocks, witness(lines, beside), True)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, [])


def test_a_digit_in_illegible_print_does_not_locate_a_cell():
    printed = [["101", "العقد 2 البنك"], ["202", "تقرير اللجنة"]]
    lines = grid([["101", "2"], ["202", "ul li"]], 0, (40, 0), source=READER, trusted=False)
    alignment = Alignment([table(printed, lines)], witness(lines))
    assert [cell.text for cell in alignment.grids[0].found] == ["101", "202"]


ACCOUNTS = [["Item", "2025", "2024"], ["Sales", "1,523", "1,275"], ["Costs", "1,410", "1,190"]]
COLUMNS = (0, 20, 40)


def test_a_sign_that_touches_the_amount_before_it_is_the_next_cells():
    total = [line("Total", 4.5, 0, READER), line("$2,933$", 4.5, 19, READER)]
    lines = [*grid(ACCOUNTS, 0, COLUMNS, source=READER), *total, line("2,465", 4.5, 40, READER)]
    right, wrong = ([*ACCOUNTS, ["Total", "$2,933", last]] for last in ("$ 2,465", "2,465"))
    assert judged(right, lines) == (right, [])
    assert judged(wrong, lines) == (wrong, ["disputed"])


@pytest.mark.parametrize(
    ("total", "columns", "expected"),
    [
        (["$", "2,933", "$", "2,465"], (14, 20, 27, 40), ["$ 2,933", "$ 2,465"]),
        (["2,933", "€", "2,465", "€"], (20, 27, 40, 45), ["2,933 €", "2,465 €"]),
    ],
)
def test_a_lost_rows_currency_signs_return_with_their_amounts(total, columns, expected):
    lines = grid(ACCOUNTS, 0, COLUMNS) + grid([["Total", *total]], 4.5, (0, *columns))
    assert judged(ACCOUNTS, lines) == ([*ACCOUNTS, ["Total", *expected]], ["recovered_text"])


def test_a_lost_rows_date_is_parted_from_the_word_that_follows_closely():
    written = [["Item", "Due", "Paid"], ["Rope", "03.01.2026", "Yes"], ["Tar", "05.02.2026", "No"]]
    lines = grid(written, 0, (0, 20, 31)) + grid([["Paint", "17.03.2026 Yes"]], 4.5, (0, 20))
    assert judged(written, lines)[0] == [*written, ["Paint", "17.03.2026", "Yes"]]


def test_a_formulas_end_does_not_fill_the_empty_cell_beside_it():
    written = [["Claim", "true", "false"], ["One holds", "X", ""]]
    written += [[r"Then we get \(\dim(\ker(A)) + \dim(\operatorname{img}(A)) = 7\).", "", "X"]]
    printed = [*written[:2], ["Then we get dim(ker(A)) + dim(img(A)) = 7.", "", "X"]]
    assert judged(written, grid(printed, 0, (0, 50, 60))) == (written, [])


def test_a_cell_may_have_its_lines_words_in_another_order():
    first, second, _ = printed_words(line("1 x 42.00", 0))
    assert printed_text([second, first]) == "1 x"
