import io
import unicodedata

import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Dictionary, Name
from PIL import ImageFont
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from ocrserve.document import Bookmark
from ocrserve.ingest import glyphs, soundness
from ocrserve.ingest.spelling import in_logical_order
from ocrserve.lines import models
from ocrserve.similarity import split_words
from tests.ingest import sheets
from tests.ingest.helpers import (
    HELVETICA,
    add_scan,
    document,
    paragraph,
    saved,
    surveyed,
    text,
)

SHOWN = text("Harbour office", (72, 760))
SECRET = text("Secret plans")
LINE = "Masters of vessels must report their cargo before leaving"


@pytest.fixture
def read(store):
    """The survey of a content stream, an open PDF or a file's bytes."""

    def survey(made):
        if isinstance(made, bytes) and not made.startswith(b"%PDF"):
            made = document(made)
        return surveyed(store(made if isinstance(made, bytes) else saved(made)))

    return survey


def texts(survey):
    return [line.text for line in survey.lines]


def unread(survey):
    return survey.only_view.unread


def own(content):
    return b"q " + content + b" Q "


def test_words_have_their_places(read):
    (line,) = read(text("Harbour office", (100, 421), size=20)).lines
    assert [word.text for word in line.words] == split_words(line.text) == ["Harbour", "office"]
    width = pdfmetrics.stringWidth("Harbour", "Helvetica", 20)
    expected = (100 / 595, (421 - 16) / 842, (100 + width) / 595, (421 + 4) / 842)
    assert line.words[0].box == pytest.approx(expected, abs=0.002)
    assert (line.source, line.trusted, line.bold, line.maths) == ("text_layer", True, False, False)


HIDDEN = {
    "invisible": own(text("Secret plans", before="3 Tr")),
    "white": own(text("Secret plans", before="1 g")),
    "white over other print": own(text("Secret plans", (72, 760), before="1 g")),
    "under a black bar": SECRET + b"70 695 100 18 re f ",
    "on a black bar": b"70 695 100 18 re f " + SECRET,
    "under a white box": SECRET + own(b"1 g 70 695 100 18 re f"),
    "clipped": own(b"0 0 10 10 re W n " + SECRET),
    "clipped where other print is": own(b"0 0 10 10 re W n " + text("Secret plans", (72, 760))),
    "microscopic": text("Secret plans", size=1),
    "off the page": text("Secret plans", (700, 700)),
}


@pytest.mark.parametrize("kind", HIDDEN)
def test_hidden_text_gives_no_line_and_nothing_to_read(read, kind):
    survey = read(HIDDEN[kind] + SHOWN)
    assert (texts(survey), unread(survey)) == (["Harbour office"], None)


def test_a_bar_that_leaves_a_sliver_still_hides_the_text(read):
    assert texts(read(SECRET + b"70 695 100 13.5 re f " + SHOWN)) == ["Harbour office"]


def test_a_small_dash_by_itself_is_visible(read):
    assert texts(read(paragraph(2) + text("-", (72, 500), 8))) == [LINE, LINE, "-"]


def test_only_the_text_on_top_counts(read):
    old, new = text("Total 4,250.00"), text("Total 9,870.00")
    assert texts(read(old + own(b"1 g 70 695 120 18 re f") + new)) == ["Total 9,870.00"]


def test_text_under_a_scan_is_no_witness(read):
    made = document(paragraph())
    add_scan(made, sheets.prose(lines=12))
    survey = read(made)
    assert survey.lines == ()
    assert unread(survey) is not None


def test_a_layer_that_is_switched_off_is_hidden(read):
    made = document(b"/OC /Off BDC " + text("Secret plans", (72, 760)) + b"EMC " + SHOWN)
    layer = made.make_indirect(Dictionary(Type=Name.OCG, Name="notes"))
    made.Root.OCProperties = Dictionary(OCGs=[layer], D=Dictionary(OFF=[layer]))
    made.pages[0].Resources.Properties = Dictionary(Off=layer)
    assert texts(read(made)) == ["Harbour office"]


@pytest.mark.parametrize("annotated", [False, True])
def test_a_redacted_word_leaves_the_rest_of_its_line(read, annotated):
    left, right = (72 + pdfmetrics.stringWidth(s, "Helvetica", 14) for s in ("Pay ", "Pay Verhoek"))
    bar = f"{left} 696 {right - left} 16 re f".encode()
    made = document(text("Pay Verhoek by Friday") + (b"" if annotated else bar))
    if annotated:
        square = Dictionary(Subtype=Name.Square, Rect=[left, 696, right, 712], IC=[0, 0, 0])
        made.pages[0].Annots = [made.make_indirect(square)]
    assert " ".join(texts(read(made))) == "Pay by Friday"


def test_highlighted_struck_and_reversed_text_is_visible(read):
    banner = own(b"0.1 0.2 0.3 rg 60 640 300 30 re f " + text("On a banner", (72, 650), 14, "1 g"))
    tint = own(b"/Pale gs 1 0 0 rg 60 590 300 30 re f")
    made = document(SHOWN + text("Struck out") + b"70 704 90 1 re f " + banner)
    made.pages[0].contents_add(text("Tinted", (72, 600)) + tint)
    made.pages[0].Resources.ExtGState = Dictionary(Pale=Dictionary(ca=0.3))
    quad = [70, 775, 200, 775, 70, 755, 200, 755]
    note = Dictionary(
        Subtype=Name.Highlight, Rect=[70, 755, 200, 775], QuadPoints=quad, C=[1, 1, 0]
    )
    made.pages[0].Annots = [made.make_indirect(note)]
    survey = read(made)
    assert texts(survey) == ["Harbour office", "Struck out", "On a banner", "Tinted"]
    assert unread(survey) is None


@pytest.mark.parametrize("shift", [0, 0.3, 1])
def test_text_printed_twice_is_given_once(read, shift):
    assert texts(read(text() + text(at=(72 + shift, 700)))) == ["Harbour office"]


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
    shape = made.make_stream(b"12 0 0 0 10 10 d1 0 0 10 10 re f")
    made.pages[0].Resources.Font.F1 = Dictionary(
        Type=Name.Font,
        Subtype=Name.Type3,
        FontBBox=[0, 0, 10, 10],
        FontMatrix=[1, 0, 0, 1, 0, 0],
        CharProcs=Dictionary(a=shape),
        Encoding=Dictionary(Differences=[ord("a"), Name.a]),
        FirstChar=ord("a"),
        LastChar=ord("a"),
        Widths=[12],
    )
    assert ems(made) == [pytest.approx(10)]


def test_glyphs_that_are_several_ems_long_do_not_enlarge_another_font():
    made = document(text("WW", size=10, before="800 Tz"))
    assert ems(made) == [pytest.approx(10)] * 2


def mapped(content, characters):
    made = document(content)
    pairs = "".join(
        f"<{ord(a):02x}> <{b.encode('utf-16-be').hex()}> " for a, b in characters.items()
    )
    claim = f"begincmap {len(characters)} beginbfchar {pairs} endbfchar endcmap"
    made.pages[0].Resources.Font.F1.ToUnicode = made.make_stream(claim.encode())
    return made


@pytest.mark.parametrize("claimed", ["𝑥", "𝑥𝑥"], ids=["once", "twice, as by Word"])
def test_a_formulas_letter_is_read_as_often_as_it_is_printed(read, claimed):
    survey = read(mapped(text("Let f(x) be the sum of xx and 11"), {"x": claimed}))
    assert texts(survey) == ["Let f(𝑥) be the sum of 𝑥𝑥 and 11"]


LETTERS = "abcdefghijklmnopqrstuvwxyz"
UNSOUND = {
    "private use": {each: chr(0xF000 + ord(each)) for each in LETTERS},
    "scrambled": dict(zip(LETTERS, LETTERS[7:] + LETTERS[:7], strict=True)),
    "another code page": {each: chr(ord(each) + 0x7F) for each in LETTERS},
    "Chinese for Latin": {each: chr(0x4E00 + 9 * ord(each)) for each in LETTERS},
    "two letters swapped": {"r": "p", "p": "r"},
    "UTF-8 as Latin-1": {"e": "Ã©"},
}


@pytest.mark.parametrize("kind", UNSOUND)
def test_unsound_text_is_left_to_the_line_reader(read, kind):
    survey = read(mapped(paragraph(3), UNSOUND[kind]))
    assert survey.lines == ()
    assert unread(survey).min() < 128


def test_wrong_digits_are_unsound(read):
    wrong = dict(zip("0123456789", "3456789012", strict=True))
    assert read(mapped(text("Total 1,234.50 and 6,789.10"), wrong)).lines == ()


@pytest.mark.parametrize("character", ["\x1e", "\ue000"])
def test_soundness_is_decided_line_by_line(read, character):
    survey = read(mapped(paragraph(2) + text("A quick reply", (72, 500)), {"q": character}))
    assert texts(survey) == [LINE] * 2
    rows = (unread(survey) < 128).any(axis=1).nonzero()[0]
    assert rows.min() > 0.38 * survey.height


def test_a_sound_font_needs_no_recogniser_and_a_doubtful_one_little(store, monkeypatch):
    calls, recognise = [], models.read
    monkeypatch.setattr(models, "read", lambda crop: calls.append(1) or recognise(crop))
    assert texts(surveyed(store(saved(document(paragraph(1)))))) == [LINE]
    assert not calls
    assert surveyed(store(saved(mapped(paragraph(1), UNSOUND["scrambled"])))).lines == ()
    assert 0 < len(calls) <= soundness.SPOT_CHECKS


def test_a_pages_text_does_not_depend_on_the_pages_read_before_it(store):
    made = mapped(paragraph(1), UNSOUND["two letters swapped"])
    made.pages.append(made.pages[0])
    made.pages[1].Contents = made.make_stream(text("Half a dozen goods"))
    source = store(saved(made))
    assert surveyed(source).lines == ()
    assert texts(surveyed(source, 2)) == ["Half a dozen goods"]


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


@pytest.mark.parametrize(
    "mark",
    [
        b"0.7 0.7 -0.7 0.7 150 480 cm " + text("CONFIDENTIAL", (0, 0), 50, "0.8 g"),
        text("DRAFT", (100, 600), 90, "/Pale gs"),
        b"0 1 -1 0 40 300 cm " + text("Downloaded from the archive", (0, 0)),
    ],
    ids=["diagonal", "level", "in the margin"],
)
def test_watermarks_and_margin_notices_are_left_out(read, mark):
    made = document(paragraph() + own(mark))
    made.pages[0].Resources.ExtGState = Dictionary(Pale=Dictionary(ca=0.2))
    survey = read(made)
    assert (texts(survey), unread(survey)) == ([LINE] * 8, None)


def test_rules_shading_and_tick_boxes_are_not_unread(read):
    shading = own(b"0.85 g 60 690 450 24 re f 60 650 450 24 re f")
    survey = read(
        shading + paragraph() + b"60 550 450 170 re S 72 500 10 10 re S 60 480 m 500 480 l S"
    )
    assert (len(survey.lines), unread(survey)) == (8, None)


def test_a_pasted_picture_of_text_is_unread_and_the_typed_text_is_painted_out(read):
    made = document(paragraph())
    add_scan(made, sheets.word("Paid in full", 30, (10, 10), size=(240, 60)), (72, 300, 120, 30))
    survey = read(made)
    rows = (unread(survey) < 200).any(axis=1).nonzero()[0] / survey.height
    assert len(survey.lines) == 8
    assert 0.6 < rows.min() < rows.max() < 0.65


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


@pytest.mark.parametrize("rotate", [0, 90])
def test_links_to_the_web_and_to_mail_have_their_words(read, rotate):
    made = document(text() + paragraph(6, left=200))
    urls = [
        "https://example.org/a b",
        "mailto:office@example.org",
        "javascript:alert(1)",
        "file:///a",
    ]
    made.pages[0].Annots = [
        Dictionary(Subtype=Name.Link, Rect=[124, 696, 160, 712], A=Dictionary(S=Name.URI, URI=url))
        for url in urls
    ]
    made.pages[0].Rotate = rotate
    found = [(link.url, link.text) for link in read(made).links]
    assert found == [("https://example.org/a%20b", "office"), (urls[1], "office")]


def test_bookmarks_belong_to_the_page_that_they_lead_to(store):
    made = document(text(), text())
    with made.open_outline() as outline:
        outline.root.append(chapter := pikepdf.OutlineItem("Berths", 1))
        chapter.children.append(pikepdf.OutlineItem("Fees", 1))
    source = store(saved(made))
    assert surveyed(source).bookmarks == ()
    assert surveyed(source, 2).bookmarks == (Bookmark("Berths", 1), Bookmark("Fees", 2))


@pytest.mark.parametrize("words", ["0", "12", "No", "1,234.50"])
def test_even_one_small_pasted_word_is_unread(read, words):
    made = document(paragraph())
    add_scan(made, sheets.word(words, 30, (10, 10), size=(180, 60)), (72, 300, 60, 20))
    assert unread(read(made)) is not None


DIAGRAM = (
    b"100 200 m 200 420 l 330 230 l s 100 200 m 150 260 260 120 330 230 c S "
    b"[3 3] 0 d 200 420 m 260 180 l S [] 0 d 330 230 m 316 238 l 320 224 l f "
)
STROKED_WORD = (
    b"1.5 w 72 520 m 72 500 l 72 510 m 84 510 l 84 520 m 84 500 l "
    b"102 520 m 90 520 l 90 500 l 102 500 l 90 510 m 100 510 l "
    b"106 500 m 114 520 l 122 500 l 109 507 m 119 507 l 124 520 m 138 520 l 131 520 m 131 500 l S "
)
OUTLINED_LETTER = b"72 500 m 82 500 l 82 502 l 74 502 l 74 514 l 72 514 l h f "


def test_a_diagram_is_not_unread_unless_it_has_lettering(read):
    assert unread(read(paragraph() + DIAGRAM)) is None
    for lettering in (STROKED_WORD, OUTLINED_LETTER):
        assert unread(read(paragraph() + DIAGRAM + lettering)) is not None


def test_maths_signs_without_a_character_leave_nothing_unread(read):
    made = mapped(text("S x = y", (72, 500)), {"S": "\ue000"})
    fonts = made.pages[0].Resources.Font
    fonts.F1.BaseFont, fonts.F2 = Name.CMEX10, Dictionary(HELVETICA)
    made.pages[0].contents_add(paragraph(2).replace(b"F1", b"F2"))
    survey = read(made)
    assert ([line.maths for line in survey.lines], unread(survey)) == ([False, False, True], None)


def test_one_unsound_sign_is_unread_however_small(read):
    survey = read(mapped(paragraph(2) + text("-", (72, 500), 8), {"-": "\x1e"}))
    assert unread(survey) is not None
