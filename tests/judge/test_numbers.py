"""The signs that make the same digits another number."""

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
    table,
    text,
    witness,
)

PAIRS = [
    (".9%", "9%"),
    ("9%", ".9%"),
    ("≤24,999", "<24,999"),
    ("(1,250)", "1,250"),
    ("30%-40%", "30%-40"),
    ("$637", "637"),
    ("-.5", ".5"),
    ("45.00-", "45.00"),
    ("- 45", "45"),
    ("+ 45", "- 45"),
    ("< 0.05", "> 0.05"),
    # The same sign beside a neighbour excuses nothing.
    ("2024-01-05 -45.00", "2024-01-05 45.00"),
    ("year-end 45", "year-end -45"),
    ("$5 $6", "5 $6"),
    ("5% 10%", "5% 10"),
    ("-10 20", "10 -20"),
    ("(1,250) (300)", "1,250 (300)"),
]


def judged(printed, written, source=LAYER):
    lines = [line(f"The change was {printed} in the year", 0, source=source)]
    verdict = judge([text(f"The change was {written} in the year", lines)], witness(lines), True)
    (content,) = contents(verdict)
    return content.removeprefix("The change was ").removesuffix(" in the year"), findings(verdict)


@pytest.mark.parametrize(("printed", "written"), PAIRS)
def test_a_lost_or_changed_sign_is_corrected_or_disputed(printed, written):
    assert judged(printed, written) == (printed, ["corrected"])
    assert judged(printed, written, READER) == (written, ["disputed"])


@pytest.mark.parametrize(("printed", "written"), [("5 %", "5"), ("637", "$ 637"), ("5", "5 €")])
def test_a_unit_that_stands_apart_is_corrected(printed, written):
    assert judged(printed, written) == (printed, ["corrected"])


@pytest.mark.parametrize("source", [LAYER, READER])
@pytest.mark.parametrize(
    ("printed", "written"),
    [("5 %", "5%"), ("(12)", "( 12 )"), ("≤5", r"\(\leq\) 5"), ("a=1", "a = 1"), ("....9", "9")],
)
def test_another_way_to_write_a_sign_is_left_alone(printed, written, source):
    assert judged(printed, written, source) == (written, [])


def test_a_corrected_word_does_not_double_the_signs_round_it():
    assert judged("(steady),", "( stedy ) ,") == ("(steady),", ["corrected"])


def test_currency_sign_that_is_printed_apart_from_its_amount_stays():
    lines = [line("Operating income", 0), line("$", 0, 40), line("178", 0, 50)]
    verdict = judge([text("Operating income $178", lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == (["Operating income $178"], [])


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ("The balanse = - 16 or 8 + 64 now", "The balance = - 16 or 8 + 64 now"),
        ("The balance = - 16 or 8 4 + 64 now", "The balance = - 16 or 8 + 64 now"),
        ("The balance = - 16 or 8 + 4 + 64 now", "The balance = - 16 or 8 + 64 now"),
    ],
)
def test_mending_keeps_the_sign_of_the_next_number(written, mended):
    lines = [line("The balance = −16 or 8 + 64 now", 0)]
    assert contents(judge([text(written, lines)], witness(lines), True)) == [mended]


def test_a_sign_at_the_end_of_a_line_stays_with_its_number():
    lines = paragraph(["The plane goes through the point P = (-", "4;1;1) and through the origin."])
    written = "The plane goes through the point P = (-4;1;1) and through the origin."
    verdict = judge([text(written, lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([written], [])


def test_a_number_before_an_arabic_comma_is_corrected():
    printed = "رسوم الرسو سترتفع في عام 2031، وطلب تعليق إعلان"
    lines = [line(printed, 0)]
    written = printed.replace("2031", "2037")
    assert contents(judge([text(written, lines)], witness(lines), True)) == [printed]


@pytest.mark.parametrize(
    ("printed", "written"),
    [("5.5%", r"\(5.5\%\)"), ("12-15 mm", r"\(12 - 15\mathrm{mm}\)"), ("-$45", r"\(-\$45\)")],
)
def test_a_plain_number_is_checked_though_it_was_written_as_maths(printed, written):
    assert judged(printed, written) == judged(printed, written, READER) == (written, [])
    changed = written.replace("5", "8", 1)
    assert judged(printed, changed) == (printed, ["corrected"])
    assert judged(printed, changed, READER) == (changed, ["disputed"])


def test_the_dash_of_a_range_excuses_no_minus():
    assert judged("1999–2000", "-1999–2000") == ("1999–2000", ["corrected"])


@pytest.mark.parametrize(
    ("printed", "written"),
    [
        ("₹500", "500"),
        ("△12", "12"),
        ("45", "- 45"),
        ("- 5 + 3", "+ 5 - 3"),
        ("1e-5", "1e5"),
        ("1 1/2", "11/2"),
        ("12 5", "125"),
        ("AB-1234", "AB/1234"),
        ("jo.doe@example.org", "jodoe@example.org"),
        ("high > low", "high < low"),
        ("Rh+", "Rh-"),
        ("BBB-", "BBB"),
        ("☐ yes ☒ no", "☒ yes ☐ no"),
    ],
)
def test_the_pdfs_text_also_corrects_rarer_signs_codes_and_boxes_to_tick(printed, written):
    assert judged(printed, written) == (printed, ["corrected"])


@pytest.mark.parametrize(
    ("printed", "written"), [("paid", "☒ paid"), ("0; 1", "(0; 1"), ("unit_a=’km’", "unit_a='km'")]
)
def test_drawn_boxes_and_brackets_and_straight_quotes_stay(printed, written):
    assert judged(printed, written) == (written, [])


def test_a_dash_that_opens_a_line_may_be_a_bullet():
    lines = [line("- 45 crates of oranges", 0)]
    assert findings(judge([text("45 crates of oranges", lines)], witness(lines), True)) == []


def statement(*cells):
    return [["Text", "Debit", "Credit"], ["Rent", "700.00", ""], ["Fees", *cells], ["Pay", "", "9"]]


def judged_row(printed, written, source=LAYER):
    lines = grid(statement(*printed), source=source)
    verdict = judge([table(statement(*written), lines)], witness(lines), True)
    return tuple(rows(verdict.blocks[0])[2][1:]), findings(verdict)


@pytest.mark.parametrize(
    ("printed", "written"),
    [
        ("+ 12.50", "- 12.50"),
        ("- 12.50", "12.50"),
        ("12.50 -", "12.50"),
        ("-$ 12.50", "$ 12.50"),
        ("12.50 €", "12.50"),
        ("< 0.05", "0.05"),
    ],
)
def test_a_loose_sign_in_a_cell_is_corrected_or_disputed(printed, written):
    assert judged_row((printed, "3"), (written, "3")) == ((printed, "3"), ["corrected"])
    assert judged_row((printed, "3"), (written, "3"), READER) == ((written, "3"), ["disputed"])


@pytest.mark.parametrize("loss", ["(1 250)", "($ 12.50)", "(12.5x)"])
def test_a_cell_gets_both_of_its_brackets_back(loss):
    assert judged_row((loss, "3"), (loss[1:-1], "3")) == ((loss, "3"), ["corrected"])


def test_the_dash_of_an_empty_cell_excuses_no_lost_minus():
    assert judged_row(("-", "-0.21"), ("-", "0.21")) == (("-", "-0.21"), ["corrected"])


def test_a_dash_that_was_left_out_of_its_cell_is_not_made_the_next_ones_minus():
    printed = [["Text", "Debit", "Credit"], ["Rent", "70000", "3"], ["Pay", "12345", "9"]]
    lines = [*grid(printed, columns=(0, 14, 20)), line("Fees", 4.5), line("- 21", 4.5, 18)]
    verdict = judge([table([*printed, ["Fees", "", "21"]], lines)], witness(lines), True)
    assert rows(verdict.blocks[0])[3][2] == "21"


def test_a_sign_that_wraps_to_a_line_of_its_own_stays():
    lines = paragraph(["Share of goods", "(%)", "2019"])
    written = "Share of goods (%) 2019"
    verdict = judge([text(written, lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([written], [])


@pytest.mark.parametrize("printed", ["12 500", "2 0 2 4"])
def test_groups_of_a_thousand_and_digits_in_boxes_may_be_joined(printed):
    assert judged(printed, written := printed.replace(" ", "")) == (written, [])


def test_numbers_that_changed_places_within_a_cell():
    printed, written = ("from 80 to 120", "3"), ("from 120 to 80", "3")
    assert judged_row(printed, written) == (printed, ["corrected"])
    assert judged_row(printed, written, READER) == (written, ["disputed"])


@pytest.mark.parametrize(
    ("printed", "written"),
    [
        ("10⁶", "106"),
        ("10⁶", "10 6"),
        ("10⁻⁴", "10-4"),
        ("10⁻⁴", r"10\(^{4}\)"),
        ("10⁴", r"10\(^{-4}\)"),
        ("4,210 ¹", "4,2101"),
        ("2010.⁸", "2010.8"),
        ("-4,210¹", r"4,210\(^{1}\)"),
    ],
)
def test_an_exponent_or_a_mark_is_no_part_of_its_number(printed, written):
    assert judged(printed, written) == (printed, ["corrected"])
    assert judged(printed, written, READER) == (written, ["disputed"])


@pytest.mark.parametrize("source", [LAYER, READER])
@pytest.mark.parametrize(
    ("printed", "written"),
    [
        *(("10⁻⁴", each) for each in ("10^-4", "10^{-4}", r"10\(^{-4}\)", r"\(10^{-4}\)")),
        ("10-⁴", "10⁻⁴"),
        ("4,210¹,²", r"4,210 \(^{1,2}\)"),
        ("5m²", "5m^2"),
        ("5m²", "5m2"),
        ("2^8", "2^8"),
        ("2n", "2^n"),
        ("2n+1", "2^{n+1}"),
        ("1250", "1 250"),
        ("Smith", "SMITH"),
        ("nasa", "NASA"),
        ("Straße", "Strasse"),
    ],
)
def test_another_way_to_write_the_same_stays(printed, written, source):
    assert judged(printed, written, source) == (written, [])


@pytest.mark.parametrize(
    ("printed", "written"),
    [
        *(("106", each) for each in ("10⁶", "10^6", r"10\(^{6}\)")),
        ("1250", "12 50"),
        ("48", "4 8"),
        ("5 mW", "5 MW"),
        ("5 MW", "5 mW"),
        ("5 Mb", "5 MB"),
        ("5 mg", "5 Mg"),
        ("✓ paid", "✗ paid"),
        ("Hb ↓ 9", "Hb ↑ 9"),
        ("-EUR 12.50", "EUR 12.50"),
    ],
)
def test_only_a_pdfs_own_text_overrules_height_case_and_marks(printed, written):
    assert judged(printed, written) == (printed, ["corrected"])
    assert judged(printed, written, READER) == (written, [])


@pytest.mark.parametrize(
    ("written", "found"), [("INV-62026", []), ("INV62026", []), ("INV-6.2026", ["corrected"])]
)
def test_a_code_that_wraps_at_a_hyphen_keeps_its_number(written, found):
    lines = paragraph(["Please quote the number INV-", "62026 when you pay"])
    block = text(f"Please quote the number {written} when you pay", lines)
    verdict = judge([block], witness(lines), True)
    assert (findings(verdict), "62026" in contents(verdict)[0]) == (found, True)


def test_a_character_that_was_added_to_a_cell_is_disputed():
    printed = [["项目", "结果"], ["外观", "合格"], ["尺寸", "偏大"]]
    lines, written = grid(printed), [printed[0], ["外观", "不合格"], printed[2]]
    assert findings(judge([table(written, lines)], witness(lines), True)) == ["disputed"]
