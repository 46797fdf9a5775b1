"""From a witness's lines to drafts, with a stand-in's tokenizer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from ocrserve.dialects import DIALECTS
from ocrserve.dialects.draft_scripts import notation_of, write_script
from ocrserve.engine.preflight import OCR2
from ocrserve_vllm.drafts.proposer import PLACES, propose
from ocrserve_vllm.drafts.script import START, ScriptEncoder, Scripts
from ocrserve_vllm.standin.tokenizer import write_tokenizer
from tests.drafts.helpers import line

WHOLE = (0, 0, 1, 1)
LINES = [
    line("Upper words", (0.1, 0.1, 0.5, 0.12)),
    line("Lower words", (0.1, 0.6, 0.5, 0.62)),
    line("Item", (0.1, 0.8, 0.2, 0.82)),
    line("Price", (0.6, 0.8, 0.7, 0.82)),
    line("Rope", (0.1, 0.83, 0.2, 0.85)),
    line("12.50", (0.6, 0.83, 0.7, 0.85)),
]


def script(lines, part=WHOLE, architecture=OCR2, plain=False):
    return write_script(notation_of(DIALECTS[architecture], plain), part, lines)


@pytest.fixture(scope="module")
def continuation(tmp_path_factory):
    write_tokenizer(folder := tmp_path_factory.mktemp("tokenizer"))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_tokens([str(number) for number in range(10, 1000)])  # As DeepSeek's has them.
    encoder = ScriptEncoder(tokenizer.to_str())
    scripts = Scripts(tokenizer.get_vocab_size(), encoder.number_tokens(), 1)

    def continuation(lines, answer):
        codes = scripts.table[tokenizer.encode(answer, add_special_tokens=False).ids]
        draft = propose(scripts.unpack(encoder.pack(script(lines))), codes, 8)
        return tokenizer.decode(draft, skip_special_tokens=False)

    return continuation


@pytest.mark.parametrize(
    ("box", "words"), [([99, 94, 503, 123], "Upper"), ([94, 599, 498, 618], "Lower")]
)
def test_a_box_leads_to_the_words_near_it(continuation, box, words):
    answer = f"<|ref|>text<|/ref|><|det|>[{box}]<|/det|>\n"
    assert continuation(LINES, answer).startswith(words)


def test_a_cell_leads_to_the_next(continuation):
    assert continuation(LINES, "<tr><td>Rope</td>").startswith("<td>12.50</td></tr>")


def test_tags_are_drafted_without_a_witness(continuation):
    assert continuation((), "<|ref|>equation").startswith("<|/ref|><|det|>[[")


def test_the_answers_own_words_are_drafted(continuation):
    assert continuation((), "Quixotic jargon, and again Quix").startswith("otic jar")


@pytest.mark.parametrize(
    ("architecture", "plain", "row"),
    [
        (OCR2, False, "<tr><td>Rope</td><td>12.50</td></tr>"),
        (OCR2, True, "| Rope | 12.50 |"),
        ("Idefics3ForConditionalGeneration", False, "<fcel>Rope<fcel>12.50<nl>"),
    ],
)
def test_each_dialect_has_its_own_notation(architecture, plain, row):
    assert row in script(LINES, WHOLE, architecture, plain)


@pytest.mark.parametrize(
    ("architecture", "row"),
    [
        (OCR2, "<tr><td>Rope, by the metre</td><td></td><td>12.50</td></tr>"),
        (OCR2, "<tr><td>Rope, by the metre</td><td>12.50</td></tr>"),
        ("Idefics3ForConditionalGeneration", "<fcel>Rope, by the metre<ecel><fcel>12.50<nl>"),
    ],
)
def test_a_table_is_drafted_with_its_wrapped_and_empty_cells(architecture, row):
    lines = [
        *LINES[2:4],
        line("Count", (0.4, 0.8, 0.5, 0.82)),
        line("Rope, by", (0.1, 0.83, 0.2, 0.85)),
        LINES[5],
        line("the metre", (0.1, 0.852, 0.2, 0.872)),
    ]
    assert row in script(lines, WHOLE, architecture)


def test_a_staircase_of_labels_gives_no_giant_grid():
    lines = [
        line("x", (left, step / 200, left + 0.001, step / 200 + 0.004))
        for step in range(200)
        for left in (step / 400, 0.5 + step / 400)
    ]
    assert script(lines).count("<td></td>") == script(()).count("<td></td>")


def test_a_part_has_its_own_lines_on_its_own_grid():
    lower_half = script(LINES, (0, 0.5, 1, 1))
    assert "Upper" not in lower_half
    assert "[[96, 197, 501, 241]]<|/det|>\nLower words" in lower_half


@settings(deadline=None)
@given(st.binary(max_size=64) | st.lists(st.integers(-5, 20)).map(lambda t: np.int32(t).tobytes()))
def test_any_script_drafts_only_tokens_of_the_model(packed):
    scripts = Scripts(16, [(3, 7)], 1)
    assert set(propose(scripts.unpack(packed), scripts.table[[3, 4]], 8)) <= set(range(16))


def test_a_draft_ends_sooner_where_the_script_has_rival_continuations():
    scripts, opening = Scripts(32, [], 1), [1, 2, 3, 4]

    def drafted(*endings):
        tokens = np.int32([token for ending in endings for token in (*opening, *ending)])
        return propose(scripts.unpack(tokens.tobytes()), scripts.table[opening], 8, 0.4)

    sure, torn = drafted(range(10, 20)), drafted(range(20, 30), range(10, 20))
    assert 0 < len(torn) < len(sure) and sure == list(range(10, 18))


def test_the_end_of_a_very_long_answer_is_searched():
    scripts = Scripts(16, [], 1)
    answer = np.int32([0] * 2 * PLACES + [1, 2, 3, 4, 1, 2])
    assert propose(scripts.unpack(np.int32([START]).tobytes()), answer, 2) == [3, 4]
