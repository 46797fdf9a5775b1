import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrserve.dialects import DIALECTS
from ocrserve.options import Mode

OCR2 = DIALECTS["DeepseekOCR2ForCausalLM"]
GRANITE = DIALECTS["Idefics3ForConditionalGeneration"]
PIECES = ["<image>", "<im", "age>", "<", ">", "image", " ", "\n", "Read", "<｜end▁of▁sentence｜>"]


def test_the_published_prompts():
    assert OCR2.prompt(Mode.LAYOUT) == "<image>\n<|grounding|>Convert the document to markdown."
    assert OCR2.prompt(Mode.PLAIN) == "<image>\nFree OCR."
    assert GRANITE.prompt(Mode.PLAIN) == "Convert this page to docling."
    vl2 = DIALECTS["DeepseekVLV2ForCausalLM"]
    assert vl2.prompt(Mode.PLAIN, "Hi <|Assistant|>") == "<|User|>: <image>\nHi\n\n<|Assistant|>:"


@pytest.mark.parametrize("architecture", DIALECTS)
@settings(max_examples=50)
@given(pieces=st.lists(st.sampled_from(PIECES)))
def test_the_model_gets_exactly_one_placeholder(architecture, pieces):
    dialect = DIALECTS[architecture]
    prompt = dialect.prompt(Mode.LAYOUT, "".join(pieces))
    assert prompt.count("<image>") == (0 if dialect.chat else 1)


def test_a_prompt_keeps_the_tokens_that_ask_for_something():
    asked = "<|grounding|>Locate <|ref|>the total<|/ref|>."
    assert OCR2.prompt(Mode.LAYOUT, f"<image>\n{asked}<｜end▁of▁sentence｜>") == f"<image>\n{asked}"
    assert GRANITE.prompt(Mode.LAYOUT, "<row_1_col_1>OCR <loc_1><|end_of_text|>") == "OCR <loc_1>"


def test_a_prompt_of_nothing_but_a_placeholder_is_the_modes():
    assert OCR2.prompt(Mode.PLAIN, " <image> ") == OCR2.prompt(Mode.PLAIN)


@pytest.mark.parametrize(
    ("render_side", "side"),
    [(64, 1024), (1200, 1536), (1536, 1536), (GRANITE.render_side, 2048), (9999, 2048)],
)
def test_granite_sees_every_image_in_whole_tiles_within_its_range(render_side, side):
    assert GRANITE.processor_args(render_side) == {"size": {"longest_edge": side}}
