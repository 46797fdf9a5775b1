"""A ligature of which the PDF's text has only one letter."""

import pikepdf
import pytest

from ocrserve.lines import models
from tests.ingest.helpers import mapped, saved, surveyed, text, texts

FI, FL = "{", "}"
PRINTED = f"The Paci{FI}c {FL}eet will {FI}nish its long drift in the {FI}rst half"
WRITTEN = "The Pacific fleet will finish its long drift in the first half"


@pytest.fixture
def page(store, monkeypatch):
    """Gives the page's lines, and how often the recogniser was asked."""
    calls, recognise = [], models.read
    monkeypatch.setattr(models, "read", lambda crop: calls.append(1) or recognise(crop))

    def read(content, characters):
        made = mapped(content, characters)
        glyphs = [ord(FI), pikepdf.Name.fi, ord(FL), pikepdf.Name.fl]
        made.pages[0].Resources.Font.F1.Encoding = pikepdf.Dictionary(Differences=glyphs)
        return texts(surveyed(store(saved(made)))), len(calls)

    return read


@pytest.mark.parametrize("claimed", [("i", "l"), ("f", "f")], ids=["its last", "its first"])
def test_it_is_spelt_out_when_the_text_has_one_letter(page, claimed):
    lines, calls = page(text(PRINTED), dict(zip((FI, FL), claimed, strict=True)))
    assert lines == [WRITTEN]
    assert calls


@pytest.mark.parametrize("claimed", [("fi", "fl"), ("\ufb01", "\ufb02")])
def test_a_whole_one_needs_no_recogniser(page, claimed):
    assert page(text(PRINTED), dict(zip((FI, FL), claimed, strict=True))) == ([WRITTEN], 0)


def test_letters_that_are_only_stretched_stay(page):
    wide = text("Total litres in the hold", (72, 650), before="170 Tz")
    lines, calls = page(text(WRITTEN) + wide, {"a": "a"})
    assert lines == [WRITTEN, "Total litres in the hold"]
    assert calls
