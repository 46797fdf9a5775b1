"""Short numbers in tables, which the detector sees faintly or cuts out with their neighbours."""

from dataclasses import replace

import numpy as np
import pytest

from ocrserve.lines import assembly, detection, stages
from ocrserve.lines.decoding import decode, own_ink
from ocrserve.lines.echoes import without_echoes
from ocrserve.lines.flat_marks import without_flat_digits
from ocrserve.lines.leaders import without_leaders
from ocrserve.lines.models import HEIGHT, STEP, Steps, alphabet
from tests.judge.printed import READER, line
from tests.lines.pictures import picture


@pytest.mark.parametrize("core_top, found", [(90, ["Diabetes", "7"]), (290, ["Diabetes"])])
def test_a_faint_core_is_read_if_it_is_level_with_a_line(core_top, found):
    pixels = picture([(60, 80, "Diabetes"), (600, core_top - 10, "7")], size=(700, 400))
    odds = np.zeros_like(pixels)
    odds[88:105, 66:180], odds[core_top : core_top + 12, 606:612] = 255, 100
    page = stages.cut(pixels, detection.DetectorInput(odds, np.arange(400), np.arange(700), 1))
    lines = stages.assemble(page, stages.recognise(page.strips), pixels.shape, (0, 0, 1, 1))
    assert [own.text for own in lines if own.trusted] == found


@pytest.mark.parametrize("mark, kept", [("0", [("0", False)]), ("x", [])])
def test_a_lone_digit_is_kept_as_illegible_print_where_a_speck_is_not(mark, kept):
    image, best = np.full((HEIGHT, 40), 255, np.uint8), np.zeros(5, int)
    image[12:36, 12:28], best[2] = 0, alphabet().index(mark)
    strip, steps = detection.Strip(image, np.eye(2, 3), 0), Steps(best, 0.4 * (best > 0), best)
    lines = assembly.assemble([strip], [steps], (400, 400), (0, 0, 1, 1))
    assert [(own.text, own.trusted) for own in lines] == kept


def test_the_borders_of_a_narrow_cell_are_not_its_ink():
    strip = np.full((HEIGHT, 56), 255, np.uint8)
    strip[14:34, 20:36] = 0
    letter = strip == 0
    strip[5:8], strip[41:44], strip[:, 46:49] = 0, 0, 0
    assert (own_ink(strip) == letter).all()


@pytest.mark.parametrize("sign, score", [("-", 0.99), (".", 0.55)])
def test_the_kind_of_a_dash_casts_no_doubt_on_a_number(sign, score):
    strip, best, odds = np.full((HEIGHT, 96), 255, np.uint8), np.zeros(12, int), np.full(12, 0.99)
    for character, left in zip(f"5{sign}6", (16, 40, 64), strict=True):
        strip[12:36, left : left + 20] = 0
        best[left // STEP + 1] = alphabet().index(character)
    odds[40 // STEP + 1] = 0.55
    (phrase,) = decode(strip, Steps(best, odds, best))
    assert (phrase.text, phrase.scores) == (f"5{sign}6", (score,))


@pytest.mark.parametrize(
    "half_seen, step, scores",
    [("-", 0, (0.75, 1)), ("1", 11, (1, 0.75)), ("5", 1, (1, 1)), (" ", 4, (1, 1))],
    ids=["a minus sign", "a raised digit", "its neighbour again", "a space"],
)
def test_a_character_that_was_half_seen_casts_doubt_on_its_word(half_seen, step, scores):
    strip, best = np.full((HEIGHT, 96), 255, np.uint8), np.zeros(12, int)
    strip[12:36, 12:32] = strip[12:36, 60:80] = 0
    best[[2, 5, 8]] = [alphabet().index(character) for character in "5 6"]
    odds, likeliest = (best > 0).astype(float), best.copy()
    odds[step], likeliest[step] = 0.25, alphabet().index(half_seen)
    (phrase,) = decode(strip, Steps(best, odds, likeliest))
    assert (phrase.text, phrase.scores) == ("5 6", scores)


@pytest.mark.parametrize(
    "left, right, column, kept",
    [
        ("21.05.2026", "6 quarterly", 9, ["21.05.2026", "quarterly"]),
        ("21.05.2026", "6", 9, ["21.05.2026"]),
        ("shows the nu", "number of", 10, ["shows the", "number of"]),
        ("21.05.2026", "6 quarterly", 11, ["21.05.2026", "6 quarterly"]),
        ("21.05.2026", "7 quarterly", 9, ["21.05.2026", "7 quarterly"]),
    ],
)
def test_letters_that_two_lines_both_read_are_kept_once(left, right, column, kept):
    lines = without_echoes([line(left, 0, source=READER), line(right, 0, column, READER)])
    assert [own.text for own in lines] == kept
    assert [len(own.scores) for own in lines] == [len(text.split()) for text in kept]


@pytest.mark.parametrize(
    "read, across, down, is_kept",
    [
        ("67", 0.01, 0.002, False),
        ("67", 0.002, 0.002, True),
        ("8", 0.02, 0.01, True),
        ("-", 0.01, 0.002, True),
    ],
    ids=["dots", "small print", "over a fraction's bar", "a dash"],
)
def test_digits_that_are_too_flat_to_be_print_are_left_out(read, across, down, is_kept):
    lines = [line("Total", row, source=READER) for row in range(2)]
    mark = replace(line(read, 3, source=READER), box=(0.5, 0.5, 0.5 + across, 0.5 + down))
    assert without_flat_digits([*lines, mark], aspect=1) == lines + [mark] * is_kept


def test_a_leaders_last_dot_is_no_decimal_point():
    printed = [("..12", 0, 40), (".14", 1, 41), (".05", 1, 60), (".5%", 2, 41)]
    lines = without_leaders([line(*each, source=READER) for each in printed])
    assert [own.text for own in lines] == ["12", "14", ".05", ".5%"]
    assert [own.words[0].text for own in lines] == [own.text for own in lines]


LEVEL, RAISED, FADED, OLD_STYLE = (12, 36), (8, 24), (12, 24), (18, 42)


@pytest.mark.parametrize(
    ("read", "rows", "text"),
    [
        ("109", [LEVEL, LEVEL, RAISED], "10⁹"),
        ("10-3", [LEVEL, LEVEL, (16, 18), RAISED], "10⁻³"),
        ("109", [LEVEL, LEVEL, LEVEL], "109"),
        ("107", [LEVEL, LEVEL, FADED], "107"),
        ("1097", [LEVEL, RAISED, LEVEL, LEVEL], "1097"),
        ("996", [OLD_STYLE, OLD_STYLE, LEVEL], "996"),
    ],
    ids=["an exponent", "a negative one", "level", "faded", "within a number", "old-style"],
)
def test_only_digits_that_end_a_number_and_stand_high_are_raised(read, rows, text):
    strip, best = np.full((HEIGHT, 144), 255, np.uint8), np.zeros(18, int)
    for left, character, (top, foot) in zip(range(8, 144, 24), read, rows, strict=False):
        strip[top:foot, left : left + 18] = 0
        best[left // STEP + 1] = alphabet().index(character)
    (phrase,) = decode(strip, Steps(best, (best > 0).astype(float), best))
    assert phrase.text == text
