"""Text that a PDF states wrongly in single glyphs, which must not overrule a right reading."""

import pytest
from pikepdf import Dictionary, Name

from ocrserve.lines import models
from tests.ingest.helpers import HELVETICA, LINE, document, mapped, paragraph, text, texts, unread


def with_second_font(before, glyph, after, claim, name="/Times-Roman"):
    content = (
        f"BT /F1 14 Tf 72 500 Td ({before}) Tj /F2 14 Tf ({glyph}) Tj /F1 14 Tf ({after}) Tj ET"
    )
    made = document(paragraph(2) + content.encode())
    table = f"begincmap 1 beginbfchar <{ord(glyph):02x}> <{ord(claim):04x}> endbfchar endcmap"
    font = Dictionary(HELVETICA)
    font.BaseFont, font.ToUnicode = Name(name), made.make_stream(table.encode())
    made.pages[0].Resources.Font.F2 = font
    return made


@pytest.mark.parametrize(
    ("before", "sign", "after", "claim"),
    [("Tel. ", "+", "61 3 9450", "C"), ("for T", "=", "20 years", "Z"), ("", "<", "20 days", "!")],
)
def test_a_line_with_a_sign_under_a_letters_name_goes_to_the_line_reader(
    read, before, sign, after, claim
):
    survey = read(with_second_font(before, sign, after, claim))
    assert texts(survey) == [LINE] * 2
    assert unread(survey).min() < 128


def test_a_real_letter_in_a_font_of_its_own_is_believed(read):
    assert texts(read(with_second_font("Vitamin ", "C", " daily", "C")))[-1] == "Vitamin C daily"


@pytest.mark.parametrize(
    ("before", "name"), [("for ", "/Times-Italic"), ("", "/Courier")], ids=["variable", "bullet"]
)
def test_a_variable_or_a_bullet_costs_no_reading(read, monkeypatch, before, name):
    monkeypatch.setattr(models, "read", lambda crop: pytest.fail("The recogniser ran."))
    assert texts(read(with_second_font(before, "o", " days", "o", name)))[-1] == f"{before}o days"


def test_the_ligature_that_macos_misnames_is_spelt_out(read):
    made = mapped(paragraph(2) + text("Their e#orts", (72, 500)), {"#": "↵"})
    assert texts(read(made))[-1] == "Their efforts"


def test_an_exponent_that_is_painted_first_follows_its_base(read):
    content = text("2", (78, 506), 8) + text("X", (72, 500)) + text("= 61.24", (88, 500))
    assert texts(read(paragraph(2) + content))[-1] == "X² = 61.24"
