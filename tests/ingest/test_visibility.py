import pytest
from pikepdf import Dictionary, Name
from reportlab.pdfbase import pdfmetrics

from tests.ingest import sheets
from tests.ingest.helpers import (
    LINE,
    add_scan,
    document,
    own,
    paragraph,
    text,
    texts,
    unread,
)

SHOWN = text("Harbour office", (72, 760))
SECRET = text("Secret plans")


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


def test_an_underline_that_covers_an_underscore_hides_no_word(read):
    link = own(text("Call __init_module now", before="0 0 1 rg") + b"0 0 1 rg 72 697 150 2.5 re f")
    survey = read(link)
    assert (texts(survey), unread(survey)) == (["Call __init_module now"], None)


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
