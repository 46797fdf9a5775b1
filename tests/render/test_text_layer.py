"""Where words are put, without a PDF around them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from ocrserve.document import Block, BlockType
from ocrserve.render.pdf.flow import flow
from ocrserve.render.pdf.ink import Line
from ocrserve.render.pdf.layer import Frame, lay_out, missing, passages
from tests.render.markup import page_of

FONT = ImageFont.load_default(24)
WHOLE = ((0.0, 0.0, 1.0, 1.0),)
PITCH = 40


def words_on(image, *blocks):
    page = page_of(*blocks)
    return lay_out(passages(page), page, image, Frame((0, 0, *image.size), 0)).words


def printed(cells):
    image = Image.new("L", (700, 900), "white")
    for (x, row), text in cells.items():
        ImageDraw.Draw(image).text((x, (row + 1) * PITCH), text, "black", FONT, anchor="ls")
    return image


def test_a_hyphenated_word_stays_whole_and_moves_no_other():
    lines = ["We all know of the consti-", "tution and of its many in-", "terpretations by now"]
    image = printed({(20, row): line for row, line in enumerate(lines)})
    text = "We all know of the constitution and of its many interpretations by now"
    words = {word.text: word for word in words_on(image, Block(BlockType.TEXT, text, WHOLE))}
    for word, row in [("the", 0), ("and", 1), ("many", 1), ("by", 2)]:
        x = 20 + FONT.getlength(lines[row].partition(word)[0])
        assert (words[word].x, words[word].baseline) == pytest.approx((x, (row + 1) * PITCH), abs=3)
    assert words["interpretations"].baseline == pytest.approx(3 * PITCH, abs=3)


def test_cells_are_found_between_a_tables_rules():
    cells = {(30, 0): "Item", (400, 0): "Price", (30, 1): "Marmalade", (400, 1): "4.20"}
    image = printed(cells)
    for left, right in [(15, 380), (380, 600)]:
        for top in (10, 10 + PITCH):
            ImageDraw.Draw(image).rectangle((left, top, right, top + PITCH), outline=0, width=2)
    table = "<table><tr><td>Item<td>Price<tr><td>Marmalade<td>4.20</table>"
    words = words_on(image, Block(BlockType.TABLE, table, ((0, 0, 0.9, 0.11),)))
    assert [word.text for word in words] == list(cells.values())
    for word, (x, row) in zip(words, cells, strict=True):
        assert (word.x, word.baseline) == pytest.approx((x, (row + 1) * PITCH), abs=4)


def test_chinese_breaks_between_any_two_characters():
    lines = [Line(30 * row, 20, 0.0, ((0, 20 * count),)) for row, count in enumerate([5, 5, 2])]
    words = flow("光学字符识别是指对文本的", lines)
    assert [word.text for word in words] == ["光学字符识", "别是指对文", "本的"]


def test_text_that_the_pdf_has_outside_the_models_box_is_not_added_again():
    sentence = "The committee met on Tuesday and agreed to nothing at all."
    blocks = [
        Block(BlockType.TEXT, sentence.replace("all", "a11"), ((0, 0, 1, 0.1),)),
        Block(BlockType.TEXT, "Signed by hand", ((0, 0.8, 1, 0.9),)),
    ]
    wanted = missing(passages(page_of(*blocks)), lambda box: sentence if box == WHOLE[0] else "")
    assert [passage.text for passage in wanted] == ["Signed by hand"]


fractions = st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted)
boxes = st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), fractions, fractions)


@settings(max_examples=80)
@given(
    text=st.lists(st.sampled_from(["a", "Wmm", "字", "。", "é\u0301", " ", "\n", "x" * 70])).map(
        "".join
    ),
    boxes=st.lists(boxes, max_size=3),
    size=st.tuples(st.integers(1, 200), st.integers(1, 200)),
    ink=st.sampled_from([0, 0.02, 0.3, 1]),
)
def test_every_character_is_placed_whatever_the_ink(text, boxes, size, ink):
    noise = Image.fromarray(np.random.default_rng(0).random((30, 30)) >= ink)
    words = words_on(noise.resize(size), Block(BlockType.TEXT, text, tuple(boxes)))
    assert "".join(word.text for word in words) == "".join(text.split())
    for word in words:
        assert all(map(math.isfinite, word[1:])) and word.width > 0 and word.size > 0
