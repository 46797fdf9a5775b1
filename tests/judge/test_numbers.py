"""The signs that make the same digits another number."""

import pytest

from ocrserve.judge import judge
from tests.judge.printed import (
    LAYER,
    READER,
    contents,
    findings,
    line,
    paragraph,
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
