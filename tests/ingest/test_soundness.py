import pytest

from ocrserve.ingest import soundness
from ocrserve.lines import models
from tests.ingest.helpers import (
    LINE,
    document,
    mapped,
    paragraph,
    saved,
    surveyed,
    text,
    texts,
    unread,
)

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
