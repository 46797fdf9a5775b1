"""Any answer at all parses, and no word in it is lost."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ocrserve.dialects import DIALECTS
from ocrserve.document import Page, PageStatus
from ocrserve.options import Mode
from ocrserve.render import page_html, page_markdown, page_text

LOCATION = "<loc_9><loc_900><loc_0><loc_77>"
DOCTAGS = ["text", "code", "formula", "otsl", "picture", "chart", "caption", "list_item", "inline"]
SYNTAX = [
    *(f"<|ref|>{label}<|/ref|><|det|>[[9, 2000, 0, 77]]<|/det|>\n" for label in
      ("text", "title", "table", "image", "image_caption", "equation", "code", "new")),
    *(form.format(name) for name in DOCTAGS for form in ("<{}>", "<{}>" + LOCATION, "</{}>")),
    "<|ref|>", "<|/ref|>", "<|det|>", "<|/det|>", "<doctag>", "</doctag>", "<ordered_list>",
    "</ordered_list>", "<loc_3>", "<fcel>", "<ecel>", "<lcel>", "<ucel>", "<xcel>", "<nl>",
    "<table><tr>", "<tr>", "<td>", "<td rowspan=2>", "</td>", "</tr>", "</table>", "<center>",
    "\\(", "\\)", "\\[", "\\]", "\\", "$", "$$", "**", "\n```\n", "\n```", "|", "\n|a|\n|-|\n|",
    "\n", "\n\n", " ", "# ", "- ", "1. ", "<", ">", "&", "<_C_>",
]  # fmt: skip
WORD = "字"
answers = st.lists(
    st.one_of(st.sampled_from(SYNTAX), st.just(WORD), st.text(max_size=3)), max_size=30
).map("".join)


@pytest.mark.parametrize("name", ["DeepseekOCR2ForCausalLM", "Idefics3ForConditionalGeneration"])
@settings(max_examples=300)
@example(raw=f"<text><inline><fcel>{WORD}", mode=Mode.LAYOUT)
@given(raw=answers, mode=st.sampled_from(Mode))
def test_any_answer(name, raw, mode):
    parsed = DIALECTS[name].parse(raw, mode)
    assert sum(block.content.count(WORD) for block in parsed.blocks) == raw.count(WORD)
    for block, (start, end) in zip(parsed.blocks, parsed.spans, strict=True):
        assert 0 <= start <= end <= len(raw)
        assert mode is Mode.LAYOUT or not block.boxes
        for left, top, right, bottom in block.boxes:
            assert 0 <= left <= right <= 1 and 0 <= top <= bottom <= 1
    page = Page(1, PageStatus.OK, blocks=parsed.blocks)
    assert page_markdown(page).count(WORD) == page_text(page).count(WORD) == raw.count(WORD)
    assert page_html(page).count(WORD) >= raw.count(WORD)
