import random
from itertools import count, islice

import pytest

from ocrserve.pipeline.loops import LoopWatch
from tests.support.fake_engine import block

CONTEXT = 28_000
"""Characters that the model can write."""


def prose(length, seed=0):
    generator = random.Random(seed)
    words = [
        "".join(generator.choices("etaoinshr", k=generator.randint(2, 8))) for _ in range(9999)
    ]
    return " ".join(words)[:length].strip() + ". "


OPENING = block(prose(900, seed=1))


def watch(text, piece=61, text_layer=""):
    watcher = LoopWatch(text_layer)
    for start in range(0, len(text), piece):
        if watcher.feed(text[start : start + piece]):
            break
    return watcher


def endless(piece_of):
    return "".join(islice((c for n in count(1) for c in piece_of(n)), CONTEXT))


def row(cells):
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


PARAGRAPH = prose(1100)
LOOPS = {
    "character": lambda n: "0",
    "word": lambda n: "the ",
    "chinese": lambda n: "的情况下，",
    "sentence": lambda n: "The results are shown in the table below. ",
    "long period": lambda n: PARAGRAPH,
    "same block": lambda n: block("Total"),
    "same doctags": lambda n: "<text><loc_1><loc_2><loc_30><loc_40>Total</text>\n",
    "creeping boxes": lambda n: block("Total", box=(10, min(n * 3, 990), 90, min(n * 3 + 7, 999))),
    "cells without end": lambda n: "<td></td>",
    "rows without end": lambda n: row([""] * 4),
    "counting": lambda n: f"{n}, ",
    "counting in groups": lambda n: "0 " * 9 + f"{n} ",
    "counting slowly": lambda n: f"{n} " * 10,
    "counting lines": lambda n: f"{n}. Item number {2 * n + 5}\n",
    "counting rows": lambda n: row([1990 + n, "n/a"]),
}


@pytest.mark.parametrize("kind", LOOPS)
@pytest.mark.parametrize("piece", [7, 5000])
def test_loop_is_stopped_early_and_the_text_before_it_kept(kind, piece):
    watcher = watch(OPENING + endless(LOOPS[kind]), piece)
    assert watcher.loop is not None
    assert len(watcher.text) <= CONTEXT / 2 + piece
    assert watcher.good_text.startswith(OPENING.strip())
    assert len(watcher.good_text) < len(OPENING) + 3 * len(LOOPS[kind](1)) + 50


def test_wide_characters_fill_a_page_sooner():
    assert len(watch("すべてがわたくしの中のみんなであるやうに " * 999).text) < 2500


def test_group_of_short_blocks_counts_by_its_lines():
    def letter(n):
        return f"<text><loc_{n % 500}><loc_47><loc_{n % 500}><loc_57>{'abcdef'[n % 6]}</text>\n"

    assert watch("".join(map(letter, range(330)))).loop
    assert not watch("".join(map(letter, range(200)))).loop


_numbers = random.Random(2)
REAL = {
    "dense prose": prose(15_000),
    "refrain": "The quick brown dog jumped over the lazy fox. " * 60,
    "filler paragraphs": prose(620) * 7,
    "repeated lines": "".join(block("I will not talk.", box=(9, y, 900, y + 9)) for y in range(70)),
    "dot leaders": "".join(f"{prose(20, n)}{' .' * 90} {n * n}\n" for n in range(45)),
    "ruled form": ("Name " + "_" * 150 + "\n") * 25,
    "empty table": "<table>" + row([""] * 24) * 70 + "</table>",
    "numbered empty rows": "".join(row([n, "", "", ""]) for n in range(100)),
    "table of numbers": "".join(
        row(f"{_numbers.uniform(0, 999):.2f}" for _ in range(14)) for _ in range(110)
    ),
    "one sentence with other numbers": "".join(
        f"{prose(200)} It cost {_numbers.randrange(999)}.\n" for _ in range(40)
    ),
}


@pytest.mark.parametrize("kind", REAL)
def test_text_that_really_repeats_is_no_loop(kind):
    assert watch(OPENING + REAL[kind]).loop is None


def test_text_layer_vouches_for_as_much_repetition_as_it_holds():
    page = "All work and no play makes Jack a dull boy. " * 200
    assert watch(page).loop
    assert watch(page, text_layer=page).loop is None
    assert watch(page * 3, text_layer=page).loop
    assert watch("<otsl>" + "<ecel>" * 1000, text_layer=page).loop
