import re

import pytest

from ocrserve.dialects import DIALECTS
from ocrserve.document import Block, BlockType
from ocrserve.options import Mode

OCR2 = DIALECTS["DeepseekOCR2ForCausalLM"]
BOX = ((0.0, 0.0, 1.0, 1.0),)


def region(label, body, boxes="[[0, 0, 999, 999]]"):
    return f"<|ref|>{label}<|/ref|><|det|>{boxes}<|/det|>\n{body}\n\n"


def parse(raw, mode=Mode.LAYOUT):
    return list(OCR2.parse(raw, mode).blocks)


def contents(raw):
    return [block.content for block in parse(raw)]


@pytest.mark.parametrize(
    ("label", "body", "expected"),
    [
        ("title", "# Report", Block(BlockType.TITLE, "Report", BOX, 1)),
        ("sub_title", "### 1. Aims  ", Block(BlockType.HEADING, "1. Aims", BOX, 3)),
        ("sub_title", "1. Aims", Block(BlockType.HEADING, "1. Aims", BOX, 2)),
        ("text", "## Answers", Block(BlockType.HEADING, "Answers", BOX, 2)),
        ("text", "# of items", Block(BlockType.TEXT, "# of items", BOX)),
        ("text", "a <lazy> dog\n\nnext", Block(BlockType.TEXT, "a <lazy> dog\n\nnext", BOX)),
        ("text", "a <table> of", Block(BlockType.TEXT, "a <table> of", BOX)),
        ("text", "(a &gt; 0) ?a&copy=1", Block(BlockType.TEXT, "(a > 0) ?a&copy=1", BOX)),
        ("text", "3. Third", Block(BlockType.LIST_ITEM, "Third", BOX, 1, "3.")),
        ("image", "", Block(BlockType.FIGURE, "", BOX)),
        ("image_caption", "<center>Fig. 1 </center>", Block(BlockType.CAPTION, "Fig. 1", BOX)),
        ("equation", r" \[ a \\[2pt] b \] ", Block(BlockType.FORMULA, r"a \\[2pt] b", BOX)),
        ("equation", "E = mc^2", Block(BlockType.FORMULA, "E = mc^2", BOX)),
        ("equation", "So the roots are", Block(BlockType.TEXT, "So the roots are", BOX)),
        ("text", "```py\n# a\n\n  b\n```", Block(BlockType.CODE, "# a\n\n  b", BOX, language="py")),
        ("page_number", "7", Block(BlockType.FOOTER, "7", BOX)),
        ("side_bar", "New", Block(BlockType.OTHER, "New", BOX)),
        ("Total due", "", Block(BlockType.TEXT, "Total due", BOX)),
    ],
)
def test_a_region_becomes_a_typed_block(label, body, expected):
    assert parse(region(label, body)) == [expected]


def test_boxes_are_clamped_ordered_and_never_evaluated():
    [block] = parse(region("text", "x", "[[999, 2000, -5, 0], [0, 0, 333, 999], [1, 2]]"))
    assert block.boxes == ((0, 0, 1, 1), (0, 0, 0.3333, 1))
    assert parse(region("text", "x", "__import__('os')"))[0].boxes == ()


def test_text_before_the_first_region_is_kept():
    assert parse("carried over\n\n" + region("text", "x"))[0] == Block(
        BlockType.TEXT, "carried over"
    )


def test_a_table_announced_before_its_caption_gets_its_own_box():
    table = "<table><tr><td>1</td></tr></table>"
    raw = region("table", "") + region("table_caption", f"Table 1\n\n{table}", "[[0, 0, 999, 333]]")
    assert parse(raw) == [
        Block(BlockType.CAPTION, "Table 1", ((0, 0, 1, 0.3333),)),
        Block(BlockType.TABLE, table, BOX),
    ]


def test_a_table_holds_only_rows_cells_and_spans():
    raw = "<table><thead><tr><th colspan=2 onclick='x'>a &amp; <script><tr><td>1<br>2<td>p<0.1</t"
    assert contents(raw) == [
        '<table><tr><th colspan="2">a &amp; &lt;script&gt;</th></tr>'
        "<tr><td>1<br>2</td><td>p&lt;0.1</td></tr></table>"
    ]


def test_a_row_that_spans_cover_is_kept():
    table = '<table><tr><td rowspan="2">a</td></tr><tr></tr><tr><td>b</td></tr></table>'
    assert contents(table) == [table]


@pytest.mark.parametrize(
    ("written", "content"),
    [
        (
            r"of  \( ^{89} \) Zr in 3  \( \mu \) l \( ^{2} \) .",
            r"of \(^{89}\)Zr in 3 \(\mu\)l\(^{2}\).",
        ),
        (r"let \( x \) be", r"let \(x\) be"),
        ("costs $5 and $6, or $5k-$6k", "costs $5 and $6, or $5k-$6k"),
        ("$HOME/my_dir:$PATH", "$HOME/my_dir:$PATH"),
        (
            r"so $x$ and $\alpha + 1$ for $6 m$^{2}$",
            r"so \(x\) and \(\alpha + 1\) for $6 m\(^{2}\)",
        ),
        ("**Note:** 2**3 and 4**5", "Note: 2**3 and 4**5"),
        (r"\[1\] pays \$5\_ or \(5\%\)", r"[1] pays $5_ or \(5\%\)"),
        ("H<sub>2</sub>O", r"H\(_{2}\)O"),
    ],
)
def test_inline_maths_has_one_form(written, content):
    assert contents(region("text", written)) == [content]


def test_plain_markdown():
    raw = (
        "# T\nwraps at\n12. Then\n\n- a\n  - b\nmore\n\n| x | y |\n|---|--:|\n| a\\|b | \\(|c|\\) |"
    )
    table = r"<table><tr><th>x</th><th>y</th></tr><tr><td>a|b</td><td>\(|c|\)</td></tr></table>"
    assert parse(raw, Mode.PLAIN) == [
        Block(BlockType.TITLE, "T", level=1),
        Block(BlockType.TEXT, "wraps at\n12. Then"),
        Block(BlockType.LIST_ITEM, "a", level=1),
        Block(BlockType.LIST_ITEM, "b\nmore", level=2),
        Block(BlockType.TABLE, table),
    ]


def test_an_answer_cut_within_a_regions_opening_leaves_no_scraps():
    opening = region("sub_title", "").strip()
    for length in range(2, len(opening) + 1):
        assert contents(region("text", "Kept") + opening[:length]) == ["Kept"], opening[:length]


def test_spans_point_at_each_blocks_text():
    raw = region("title", "# One") + region("image_caption", "<center>Two</center>")
    spans = OCR2.parse(raw, Mode.LAYOUT).spans
    assert "One" in raw[slice(*spans[0])] and "Two" in raw[slice(*spans[1])]
    assert spans[0][1] <= spans[1][0]


def test_real_answers_keep_every_word_and_box(corpus):
    files = sorted((corpus / "raw-output").glob("*.txt"))
    assert files
    for file in files:
        raw = file.read_text(encoding="utf-8")
        blocks = parse(raw)
        untagged = re.sub(r"<\|ref\|>.*?<\|/det\|>|</?(t[a-z]+|center)[^>]*>", "", raw)
        read = "".join(re.sub(r"</?t[a-z]+[^>]*>", "", block.content) for block in blocks)
        assert re.findall(r"\w", read) == re.findall(r"\w", untagged), file.name
        assert sum(len(block.boxes) for block in blocks) == len(re.findall(r"\[\d+, \d+, ", raw))
        assert not any(block.type is BlockType.OTHER for block in blocks)


@pytest.mark.parametrize("damaged", ["[100, 200, 300, 400]]", "<|det|>[[100, hoto 200, 300, 400]]"])
def test_a_damaged_box_does_not_become_text(damaged):
    assert parse(f"<|ref|>text<|/ref|>{damaged}<|/det|>\nTide") == parse(
        "<|ref|>text<|/ref|><|det|>[[100, 200, 300, 400]]<|/det|>\nTide"
    )


@pytest.mark.parametrize("slip", ["[1.5cm]", "[eq:sum]"])
def test_latex_in_place_of_a_box_does_not_become_text(slip):
    raw = f"<|ref|>equation<|/ref|><|det|>{slip} \n\\[ a + b \\]"
    assert parse(raw) == [Block(BlockType.FORMULA, "a + b")]
