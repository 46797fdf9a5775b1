import pytest
from pikepdf import Dictionary, Name

from tests.ingest import sheets
from tests.ingest.helpers import (
    HELVETICA,
    LINE,
    add_scan,
    document,
    mapped,
    own,
    paragraph,
    text,
    texts,
    unread,
)


@pytest.mark.parametrize(
    "mark",
    [
        b"0.7 0.7 -0.7 0.7 150 480 cm " + text("CONFIDENTIAL", (0, 0), 50, "0.8 g"),
        text("DRAFT", (100, 600), 90, "/Pale gs"),
    ],
    ids=["diagonal", "level"],
)
def test_watermarks_are_left_out(read, mark):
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
