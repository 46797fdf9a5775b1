"""Where words are put, without a PDF around them."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrserve.document import Block, BlockType, Page, PageStatus, Word
from ocrserve.render.pdf.layer import Frame, lay_out
from ocrserve.render.pdf.passages import passages
from ocrserve.similarity import split_words


def runs_of(*blocks):
    page = Page(1, PageStatus.OK, blocks=blocks)
    placed = lay_out(passages(page), page, Frame((0, 0, 1000, 1000), 0))
    return [run for passage in placed for run in passage.runs]


def test_a_tables_words_keep_their_places():
    corners = {"Item": (0.1, 0.1), "Price": (0.6, 0.1), "Jam": (0.1, 0.2), "4.20": (0.6, 0.2)}
    words = tuple(Word(text, (x, y, x + 0.05, y + 0.02)) for text, (x, y) in corners.items())
    table = "<table><tr><td>Item<td>Price<tr><td>Jam<td>4.20</table>"
    runs = runs_of(Block(BlockType.TABLE, table, ((0, 0, 0.9, 0.3),), words=words))
    assert [run.text for run in runs] == list(corners)
    for run, (x, y) in zip(runs, corners.values(), strict=True):
        assert (run.x, run.baseline, run.width) == pytest.approx((1000 * x, 1000 * y + 16, 50))


def test_a_list_marker_and_maths_move_no_other_word():
    words = (Word("Add", (0.2, 0.1, 0.25, 0.12)), Word("now", (0.4, 0.1, 0.45, 0.12)))
    box = (0.15, 0.1, 0.45, 0.12)
    item = Block(BlockType.LIST_ITEM, r"Add \(x^2\) now", (box,), marker="3.", words=words)
    lefts = {run.text: round(run.x) for run in runs_of(item)}
    assert lefts == {"3.": 150, "Add": 200, "x2": pytest.approx(255, abs=6), "now": 400}


def test_a_tilted_lines_end_is_not_joined_to_the_next_lines_start():
    corners = [(0.1 + 0.1 * x, 0.1 + 0.016 * y + 0.002 * x) for y in range(2) for x in range(8)]
    words = tuple(Word(f"w{i}", (x, y, x + 0.09, y + 0.015)) for i, (x, y) in enumerate(corners))
    texts = [word.text for word in words]
    runs = runs_of(Block(BlockType.TEXT, " ".join(texts), words=words))
    assert [run.text for run in runs] == texts


def test_text_without_any_box_keeps_clear_of_the_rest():
    runs = runs_of(Block(BlockType.TEXT, "a", ((0, 0, 1, 0.6),)), Block(BlockType.TEXT, "b c"))
    assert [run.text for run in runs if 600 < run.baseline < 1000] == ["b", "c"]


fractions = st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted)
boxes = st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), fractions, fractions)
pieces = st.sampled_from(["a", "Wmm", "字", "。", "é\u0301", "שם", "4", " ", "\n", "x" * 70])


@settings(max_examples=300)
@given(text=st.lists(pieces).map("".join), within=st.lists(boxes, max_size=3), data=st.data())
def test_every_character_is_placed_whatever_the_boxes(text, within, data):
    words = tuple(Word(word, data.draw(st.none() | boxes)) for word in split_words(text))
    runs = runs_of(Block(BlockType.TEXT, text, tuple(within), words=words))
    assert sorted("".join(run.text for run in runs)) == sorted("".join(text.split()))
    for run in runs:
        assert all(map(math.isfinite, run[1:])) and run.width > 0 and run.size > 0
