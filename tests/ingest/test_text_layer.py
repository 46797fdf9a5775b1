import io
import unicodedata

import numpy as np
import pypdfium2
import pytest
from pikepdf import Dictionary, Name
from PIL import ImageFont
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from ocrserve.ingest import glyphs
from ocrserve.ingest.spelling import in_logical_order
from ocrserve.similarity import split_words
from tests.ingest import sheets
from tests.ingest.helpers import (
    HELVETICA,
    LINE,
    document,
    mapped,
    own,
    saved,
    surveyed,
    text,
    texts,
    type_3_font,
    unread,
)


def test_words_have_their_places(read):
    (line,) = read(text("Harbour office", (100, 421), size=20)).lines
    assert [word.text for word in line.words] == split_words(line.text) == ["Harbour", "office"]
    width = pdfmetrics.stringWidth("Harbour", "Helvetica", 20)
    expected = (100 / 595, (421 - 16) / 842, (100 + width) / 595, (421 + 4) / 842)
    assert line.words[0].box == pytest.approx(expected, abs=0.002)
    assert (line.source, line.trusted, line.bold, line.maths) == ("text_layer", True, False, False)


@pytest.mark.parametrize("shift", [0, 0.3, 1])
def test_text_printed_twice_is_given_once(read, shift):
    assert texts(read(text() + text(at=(72 + shift, 700)))) == ["Harbour office"]


def test_a_shadow_that_is_painted_letter_by_letter_is_given_once(read):
    word, letters = "tell all", []
    for at, letter in enumerate(word):
        left = 119 + pdfmetrics.stringWidth(word[:at], "Helvetica", 14)
        letters.append((letter, left))
    shadow = b"".join(own(text(letter, (left, 699), before="1 g")) for letter, left in letters)
    over = b"".join(text(letter, (left, 700)) for letter, left in letters)
    assert texts(read(text("Please") + shadow + over)) == ["Please tell all"]


def test_the_shadow_of_a_ligature_is_given_once(read):
    pdfmetrics.registerFont(TTFont("ligatures", sheets.font(20, "en", "DejaVu Sans").path))
    canvas, word = Canvas(stream := io.BytesIO()), "control \ufb01les"
    canvas.setFont("ligatures", 16)
    for shade, baseline in ((0.8, 698.6), (0, 700)):
        canvas.setFillGray(shade)
        for at, letter in enumerate(word):
            left = 72 + pdfmetrics.stringWidth(word[:at], "ligatures", 16)
            spelt = "" if letter.isascii() else "/ActualText (fi)"
            canvas.addLiteral(f"/Span <<{spelt}>> BDC")
            canvas.drawString(left, baseline, letter)
            canvas.addLiteral("EMC")
    canvas.save()
    assert texts(read(stream.getvalue())) == ["control files"]


@pytest.mark.parametrize(
    "slant, gap, read_as",
    [(0, 0.14, "gzipbzip"), (0, 0.28, "gzip bzip"), (0.25, 0.6, "gzip bzip")],
    ids=["spread by a listing", "a space of the prose", "slanted"],
)
def test_words_in_a_monospaced_font_keep_their_spaces(read, slant, gap, read_as):
    shown = f"BT /F1 14 Tf 1 0 {slant} 1 72 700 Tm [(gzip) {-1000 * gap} (bzip)] TJ ET"
    made = document(shown.encode())
    made.pages[0].Resources.Font.F1.BaseFont = Name.Courier
    assert texts(read(made)) == [read_as]


def test_bold_and_maths_are_known_by_the_font(read):
    made = document(
        text("Title").replace(b"F1", b"F2") + text("x y", (72, 600)).replace(b"F1", b"F3")
    )
    fonts = made.pages[0].Resources.Font
    fonts.F2 = Dictionary({**HELVETICA, "/BaseFont": Name("/Helvetica-Bold")})
    fonts.F3 = Dictionary({**HELVETICA, "/BaseFont": Name.CMMI10})
    assert [(line.bold, line.maths) for line in read(made).lines] == [(True, False), (False, True)]


def test_a_numerator_in_the_texts_font_belongs_to_its_formula(read):
    formula = text("a + b =", (72, 600)).replace(b"F1", b"F3") + text("n + c", (130, 596))
    made = document(formula + text("1", (130, 605), size=7) + text("12", (72, 580)))
    made.pages[0].Resources.Font.F3 = Dictionary({**HELVETICA, "/BaseFont": Name.CMMI10})
    assert {line.text: line.maths for line in read(made).lines} == {
        "1": True,
        "a + b = n + c": True,
        "12": False,
    }


def ems(made):
    page = pypdfium2.PdfDocument(saved(made))[0]
    return glyphs.read_glyphs(page.get_textpage(), np.eye(2, 3)).em.tolist()


def test_a_type_3_font_has_the_size_of_its_glyphs():
    made = document(text("a", size=1))
    made.pages[0].Resources.Font.F1 = type_3_font(made, "a", "a")
    assert ems(made) == [pytest.approx(10)]


def test_glyphs_that_are_several_ems_long_do_not_enlarge_another_font():
    made = document(text("WW", size=10, before="800 Tz"))
    assert ems(made) == [pytest.approx(10)] * 2


@pytest.mark.parametrize("claimed", ["𝑥", "𝑥𝑥"], ids=["once", "twice, as by Word"])
def test_a_formulas_letter_is_read_as_often_as_it_is_printed(read, claimed):
    survey = read(mapped(text("Let f(x) be the sum of xx and 11"), {"x": claimed}))
    assert texts(survey) == ["Let f(𝑥) be the sum of 𝑥𝑥 and 11"]


def test_ligatures_accents_and_hyphens_are_as_written(read):
    accent = b"BT /F1 14 Tf 72 660 Td [(caf) -110 (\\264) 443 (e)] TJ ET "
    made = mapped(text("The o\\247ce is north-") + text("ern", (72, 684)) + accent, {"§": "ﬃ"})
    assert texts(read(made)) == ["The office is north-", "ern", "café"]


def test_an_accent_that_is_drawn_after_its_line_joins_its_letter(read):
    name = b"BT /F1 14 Tf 72 700 Td (Jan Novak of Prague) Tj ET "
    accent = b"BT /F1 14 Tf 80.6 700 Td (\\264) Tj ET "
    assert texts(read(mapped(name + text("wrote", (72, 600)) + accent, {}))) == [
        "Ján Novak of Prague",
        "wrote",
    ]


def in_font(language, *lines):
    face = sheets.font(20, language, "DejaVu Sans")
    if not isinstance(face, ImageFont.FreeTypeFont) or not face.path.endswith(".ttf"):
        pytest.skip(f"no TrueType font for {language}")
    pdfmetrics.registerFont(TTFont(language, face.path))
    canvas = Canvas(stream := io.BytesIO())
    canvas.setFont(language, 16)
    for row, line in enumerate(lines):
        canvas.drawString(72, 700 - 30 * row, line)
    canvas.save()
    return stream.getvalue()


def test_hebrew_is_in_logical_order_with_its_digits_unreversed(read):
    printed = "סוף"[::-1] + " ISO 9001 (" + "עולם"[::-1] + ") 1,234.50 " + "שלום"[::-1]
    (line,) = read(in_font("he", printed)).lines
    assert line.text == "שלום 1,234.50 (עולם) ISO 9001 סוף"
    assert line.words[0].box[0] > line.words[1].box[2]


def test_arabic_presentation_forms_are_unfolded(read):
    shaped = "\ufe8d\ufedf\ufeb4\ufefc\ufee1", "\ufecb\ufee0\ufef4\ufedc\ufee2"
    (line,) = read(in_font("ar", f"٤٨٢ {shaped[1][::-1]} {shaped[0][::-1]}")).lines
    assert line.text == unicodedata.normalize("NFKC", " ".join(shaped)) + " ٤٨٢"


def test_a_phrase_in_the_other_direction_keeps_its_own_order():
    words = ["It", "says", "םלוע", "םולש", "in", "Hebrew"]
    assert [word for _, word in in_logical_order(words)][1:5] == ["says", "שלום", "עולם", "in"]


def test_cells_and_columns_are_separate_lines(read):
    rows = [("Bolt", "12", "1.50"), ("Nut", "40", "0.25")]
    cells = [
        text(c, (72 + 36 * x, 700 - 16 * y), 12)
        for y, r in enumerate(rows)
        for x, c in enumerate(r)
    ]
    left = pdfmetrics.stringWidth(LINE, "Helvetica", 9) + 40
    columns = [text(LINE, (x, 500 - 11 * y), 9) for y in range(3) for x in (40, left + 10)]
    survey = read(b"".join(cells + columns) + b"70 678 120 36 re S")
    assert sorted(texts(survey)) == sorted([*rows[0], *rows[1], *[LINE] * 6])
    assert unread(survey) is None


@pytest.mark.parametrize(
    "size, gap, lines",
    [(7, 0, ["Rate¹⁵"]), (7, 20, ["15", "Rate"]), (12, 0, ["15", "Rate"])],
    ids=["a footnote's mark", "the next cell", "a numerator"],
)
def test_a_small_mark_that_is_raised_high_stays_with_its_word(read, size, gap, lines):
    right = 72 + pdfmetrics.stringWidth("Rate", "Helvetica", 12)
    raised = text("15", (right + gap, 707), size)
    assert texts(read(text("Rate", (72, 700), 12) + raised)) == lines


def test_a_rule_parts_tight_cells(read):
    assert texts(read(text("Qty") + text("Price", (99, 700)) + b"96 690 1 30 re f")) == [
        "Qty",
        "Price",
    ]


def test_justified_and_spaced_lines_stay_whole(read):
    loose = own(text("and only four words", (72, 684), before="16 Tw"))
    spaced = own(text("NOTICE TO MARINERS", (72, 600), before="3 Tc"))
    found = texts(read(text(LINE) + loose + text(LINE, (72, 668)) + spaced))
    assert found == [LINE, "and only four words", LINE, "NOTICE TO MARINERS"]


def test_a_code_in_spaced_letters_keeps_its_groups(read):
    code, left, content = "IBAN DE89 3704 0044 0532 0130 00", 72, text(LINE)
    for each in code:  # One by one and with no spaces, as browsers print them.
        content += text(each.strip(), (left, 600))
        left += pdfmetrics.stringWidth(each, "Helvetica", 14) + 4
    assert texts(read(content))[-1] == code


def test_a_last_rows_letters_are_no_spaced_word(read):
    cells = [text(mark, (100 + 30 * at, y)) for at, mark in enumerate("CAB") for y in (700, 684)]
    found = texts(read(b"".join(cells) + text(LINE, (72, 668))))
    assert " ".join(found).split() == [*"CABCAB", *LINE.split()]


def test_a_filled_field_is_a_line_every_time(store):
    made = document(text("Name:", (30, 615)))
    field = Dictionary(Subtype=Name.Widget, FT=Name.Tx, T="name", V="Odalys Verhoek", F=4)
    field.Rect, field.DA = [150, 600, 400, 640], "/F1 14 Tf 0 g"
    link = Dictionary(Subtype=Name.Link, Rect=[30, 610, 80, 630])
    link.A = Dictionary(S=Name.URI, URI="https://example.org")
    made.pages[0].Annots = [field := made.make_indirect(field), link]
    fonts = {"/Font": {"/F1": HELVETICA}}
    made.Root.AcroForm = Dictionary(Fields=[field], NeedAppearances=True, DR=fonts)
    source = store(saved(made))
    for survey in (surveyed(source), surveyed(source)):
        assert (sorted(texts(survey)), unread(survey)) == (["Name:", "Odalys Verhoek"], None)
        assert len(survey.links) == 1
