import numpy as np
import pytest
from PIL import Image, ImageDraw

from ocrserve.document import Block, BlockType
from ocrserve.ingest.ink import Ink
from ocrserve.ingest.leaders import wipe_leaders
from ocrserve.judge import judge
from ocrserve.lines import read_lines
from tests.ingest.helpers import surveyed, text
from tests.lines.pictures import font, picture

PAGE = (1400, 2000)
ENTRIES = [("Following the committee", "34"), ("Office and account", "7"), ("Annual fee", "118")]


def wiped(pixels):
    return wipe_leaders(pixels, Ink(pixels))


@pytest.mark.parametrize("dots", ["." * 40, " ." * 20 + " "], ids=["close", "spaced"])
def test_a_scanned_table_of_contents_is_read_without_its_dots(store, dots):
    scan = Image.fromarray(picture([dots.join(entry) for entry in ENTRIES], size=(1000, 1400)))
    lines = read_lines(surveyed(store(scan.resize(PAGE))).only_view.unread)
    assert {line.text for line in lines} == {part for entry in ENTRIES for part in entry}


def test_a_decimal_point_after_the_dots_stays():
    lines = read_lines(wiped(picture(["Share" + "." * 30 + " .34"], size=PAGE)))
    assert sorted(line.text for line in lines) == [".34", "Share"]


@pytest.mark.parametrize("printed", ["1.3.6.1.4.1.2.1.1", "And so on.... to the end", "iiiiiiii"])
def test_other_dots_stay(printed):
    pixels = picture([printed], size=PAGE)
    assert np.array_equal(wiped(pixels), pixels)


def test_the_letters_of_a_dot_matrix_stay():
    pixels = np.full(PAGE[::-1], 255, np.uint8)
    for top, left in np.ndindex(7, 60):
        pixels[100 + 5 * top : 103 + 5 * top, 100 + 5 * left : 103 + 5 * left] = 0
    assert np.array_equal(wiped(pixels), pixels)


def test_a_typed_entry_and_its_number_each_have_their_box(read):
    survey = read(text("Contents" + "." * 40 + "34"))
    written = Block(BlockType.TEXT, "Contents........34")
    (block,) = judge([written], survey.witness(survey.lines), True).blocks
    entry, _, number = block.words
    assert (entry.text, number.text) == ("Contents", "34") and entry.box[2] < number.box[0]


def test_small_bold_letters_are_no_dots():
    small = Image.new("L", PAGE, 255)
    words = "consumers now own more or worse courses"
    ImageDraw.Draw(small).text((100, 100), words, 0, font("DejaVu Sans:bold", 13))
    pixels = np.array(small)
    assert np.array_equal(wiped(pixels), pixels)
