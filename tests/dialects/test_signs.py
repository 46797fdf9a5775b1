"""Every printed sign survives the parsers and the writers."""

import html

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ocrserve.dialects import DIALECTS
from ocrserve.document import BlockType
from ocrserve.options import Mode
from ocrserve.render import page_html, page_markdown, page_text
from tests.render.markup import GFM_WITH_MATHS, Dom, page_of

OCR2 = DIALECTS["DeepseekOCR2ForCausalLM"]
GRANITE = DIALECTS["Idefics3ForConditionalGeneration"]
AT = "<loc_50><loc_100><loc_250><loc_400>"
PRINTED = [
    "+ 12.50 delivery", "- 45.00 refund", "- $3", "- € 7", "+ VAT", "* p < 0.05", "** p < 0.01",
    "*p<0.05;", "**p<0.01;", "***p<0.001", "$50M,", "$47M", "$5k-$6k", "US$/HK$", "(A$)", "(NZ$)",
    "R$ 5", "5$", "$/kg", "($)", "$1 = HK$ 7.8", "$A$1:$B$2", "$HOME", "C:\\$x", "C:\\*.txt",
    "\\\\host\\$share\\_a", "C:\\Program Files\\#1", "> 5 mg", "< 3", "5%", "±2", "−7", "(12.00)",
    "~5", "a|b", "R&D", "**** 1234", "0.42**", "No. #7", "and", "or", "up",
]  # fmt: skip
MATHS = r"\(5\%\)"
ANSWERS = {
    "region": (OCR2, "<|ref|>text<|/ref|><|det|>[[0, 0, 999, 999]]<|/det|>\n{}"),
    "cell": (OCR2, "<table><tr><td>{}</td></tr></table>"),
    "doctags": (GRANITE, f"<text>{AT}{{}}</text>"),
    "doctags cell": (GRANITE, f"<otsl>{AT}<fcel>{{}}<nl></otsl>"),
}


def squeezed(text):
    return "".join(text.split())


def blocks_of(raw):
    return [(block.type, block.content) for block in OCR2.parse(raw, Mode.PLAIN).blocks]


@pytest.mark.parametrize("answer", ANSWERS)
@settings(max_examples=250, derandomize=True, deadline=None)
@example([("**p<0.01;", " "), ("0.42**", " ")])
@given(st.lists(st.tuples(st.sampled_from([*PRINTED, MATHS]), st.sampled_from("  \n")), max_size=6))
def test_every_character_comes_out_of_every_format(answer, pieces):
    dialect, form = ANSWERS[answer]
    written = "".join(piece + gap for piece, gap in pieces)
    source = html.escape(written, quote=False) if answer == "cell" else written
    page = page_of(*dialect.parse(form.format(source), Mode.LAYOUT).blocks)
    printed = squeezed(written.replace(MATHS, "5%"))
    assert squeezed(page_text(page)) == printed
    assert squeezed(Dom(page_html(page)).text) == printed
    viewed = Dom(GFM_WITH_MATHS.render(page_markdown(page))).text
    assert squeezed(viewed) == squeezed(written.replace(MATHS, r"5\%"))


@pytest.mark.parametrize(
    ("written", "content"),
    [
        (r"$50M, up 5\% from $47M", "$50M, up 5% from $47M"),
        (r"US$ 5 (10\%) or US$ 6", "US$ 5 (10%) or US$ 6"),
        (r"$HOME\bin;$PATH", r"$HOME\bin;$PATH"),
        (r"\+ 5", "+ 5"),
        (r"$5 \times 10^{3}$ 4 times", r"\(5 \times 10^{3}\) 4 times"),
        (r"3 $\mu$g in US$, $n$-th", r"3 \(\mu\)g in US$, \(n\)-th"),
    ],
)
def test_money_is_told_from_maths(written, content):
    assert blocks_of(written) == [(BlockType.TEXT, content)]


@pytest.mark.parametrize("bullet", "-*")
def test_a_list_of_words_has_bullets_and_an_amount_keeps_its_sign(bullet):
    lines = [f"{bullet} {text}" for text in ("milk", "3 eggs", "bread", "4.50 off")]
    items = [(BlockType.LIST_ITEM, text) for text in ("milk", "3 eggs", "bread")]
    assert blocks_of("\n".join(lines)) == [*items, (BlockType.TEXT, lines[-1])]


@pytest.mark.parametrize("printed", ["+ 12.50", "- 45.00", "* p < 0.05"])
def test_a_list_item_keeps_its_sign(printed):
    [item] = GRANITE.parse(f"<list_item>{AT}{printed}</list_item>", Mode.LAYOUT).blocks
    assert printed in Dom(GFM_WITH_MATHS.render(page_markdown(page_of(item)))).text


def test_a_bullet_does_not_become_a_minus():
    page = page_of(*OCR2.parse("• 45.00 due\n• soon", Mode.PLAIN).blocks)
    assert page_text(page) == "• 45.00 due\n- soon"


@pytest.mark.parametrize("numbers", [(1, 5, 9), (1, 2, 3), (3, 3, 1), (1, 2, 7, 8)])
def test_a_viewer_shows_each_clauses_own_number(numbers):
    raw = "\n".join(f"{number}. Clause\n   - detail" for number in numbers)
    page = page_of(*OCR2.parse(raw, Mode.PLAIN).blocks)
    shown = []
    for token in GFM_WITH_MATHS.parse(page_markdown(page)):
        if token.type == "ordered_list_open":
            number = int(token.attrGet("start") or 1)
        elif token.type == "list_item_open" and token.markup == ".":
            shown.append(number)
            number += 1
    assert tuple(shown) == numbers
    values = [found["value"] for _, found in Dom(page_html(page)).elements if "value" in found]
    assert tuple(map(int, values)) == numbers
