import pytest

from ocrserve.dialects import DIALECTS
from ocrserve.document import Block, BlockType
from ocrserve.options import Mode

GRANITE = DIALECTS["Idefics3ForConditionalGeneration"]
AT = "<loc_50><loc_100><loc_250><loc_600>"
BOX = ((0.1, 0.2, 0.5, 1.0),)


def tag(name, body="", at=AT):
    return f"<{name}>{at}{body}</{name}>\n"


def parse(body, mode=Mode.LAYOUT):
    return list(GRANITE.parse(f"<doctag>{body}</doctag>", mode).blocks)


def contents(raw):
    return [block.content for block in GRANITE.parse(raw, Mode.LAYOUT).blocks]


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [
        ("title", "T", Block(BlockType.TITLE, "T", BOX, 1)),
        ("section_header_level_1", "H", Block(BlockType.HEADING, "H", BOX, 2)),
        ("section_header_level_6", "H", Block(BlockType.HEADING, "H", BOX, 6)),
        ("page_footer", "7", Block(BlockType.FOOTER, "7", BOX)),
        ("formula", "a < b", Block(BlockType.FORMULA, "a < b", BOX)),
        ("text", "H$_{2}$O for $5", Block(BlockType.TEXT, r"H\(_{2}\)O for $5", BOX)),
        ("code", "<_C++_>a<b>\n  c", Block(BlockType.CODE, "a<b>\n  c", BOX, language="c++")),
        ("code", "<_unknown_>x", Block(BlockType.CODE, "x", BOX)),
        ("picture", "<logo>", Block(BlockType.FIGURE, "", BOX)),
        ("checkbox_selected", "Yes", Block(BlockType.TEXT, "☑ Yes", BOX)),
        ("handwriting", "New", Block(BlockType.OTHER, "New", BOX)),
    ],
)
def test_an_element_becomes_a_typed_block(name, body, expected):
    assert parse(tag(name, body)) == [expected]


@pytest.mark.parametrize("name", ["text", "code", "list_item"])
def test_tags_printed_on_the_page_are_text(name):
    printed = "the <lazy> <title>dog</title> <script>x</script> <nl> p < 0.05"
    assert [block.content for block in parse(tag(name, printed))] == [printed]


def test_otsl_spans():
    cells = "<ched>A<lcel><ched>B<nl><ucel><xcel><fcel><b><nl><rhed>1<ecel><ucel><nl>"
    assert parse(tag("otsl", cells))[0].content == (
        '<table><tr><th rowspan="2" colspan="2">A</th><th>B</th></tr>'
        '<tr><td rowspan="2">&lt;b&gt;</td></tr><tr><th>1</th><td></td></tr></table>'
    )


def test_otsl_spans_with_nothing_to_extend_are_cells():
    assert parse(tag("otsl", "<ucel><fcel>a<lcel>b<nl><lcel>"))[0].content == (
        "<table><tr><td></td><td>a</td><td>b</td></tr><tr><td></td></tr></table>"
    )


@pytest.mark.parametrize(
    ("top", "order"), [(80, ["caption", "table"]), (490, ["table", "caption"])]
)
def test_a_caption_goes_where_it_is_printed(top, order):
    caption = tag("caption", "Table 1", f"<loc_50><loc_{top}><loc_250><loc_{top + 9}>")
    assert [block.type for block in parse(tag("otsl", f"<fcel>a<nl>{caption}"))] == order


def test_a_chart_gives_its_figure_and_its_data():
    blocks = parse(tag("chart", "<bar_chart><fcel>2024<fcel>7<nl>"))
    assert [block.type for block in blocks] == ["figure", "table"]


def test_nested_lists():
    inner = tag("unordered_list", tag("list_item", "· b"), at="")
    items = tag("list_item", "a") + inner + tag("list_item", "7. c") + tag("list_item", "(d) e")
    blocks = parse(tag("ordered_list", items, at=""))
    assert [(block.content, block.level, block.marker) for block in blocks] == [
        ("a", 1, "1."),
        ("b", 2, None),
        ("c", 1, "7."),
        ("(d) e", 1, None),
    ]


def test_inline_runs_are_one_block():
    runs = "<text>So</text><formula>x^2</formula><text>.</text>"
    assert parse(tag("inline", runs)) == [Block(BlockType.TEXT, r"So \(x^2\).", BOX)]


def test_form_fields():
    fields = tag("key_0", "Name<link_1>") + tag("value_1", "Ada")
    assert contents(tag("key_value_region", fields)) == ["Name", "Ada"]


def test_missing_and_wrong_end_tags():
    assert contents(f"<text>{AT}a<text>{AT}b</caption>\nloose {tag('text', 'c')}") == [
        "a",
        "b",
        "loose",
        "c",
    ]


def test_an_answer_cut_anywhere_leaves_no_scraps():
    kept = "<doctag>" + tag("text", "Kept").strip()
    rest = tag("section_header_level_1", "More") + "</doctag>"
    for length in range(len(rest) + 1):
        first, *others = contents(kept + rest[:length])
        assert first == "Kept"
        assert "More".startswith("".join(others).removesuffix("<")), rest[:length]


def test_the_answer_to_an_own_prompt_needs_no_tags():
    assert contents("A receipt.\n\n- milk") == ["A receipt.", "milk"]
    assert contents("<fcel>a<nl>") == ["<table><tr><td>a</td></tr></table>"]


def test_plain_mode_has_no_boxes():
    assert parse(tag("picture") + tag("text", "a"), Mode.PLAIN) == [Block(BlockType.TEXT, "a")]


def test_a_table_without_cells_is_no_block_but_its_place_is_kept():
    parsed = GRANITE.parse(tag("otsl", tag("caption", "Fares")), Mode.LAYOUT)
    assert ([block.content for block in parsed.blocks], parsed.empty_tables) == (["Fares"], BOX)
