import pytest

from ocrserve.document import Block, BlockType
from ocrserve.render import block_markdown, page_markdown, table_html
from tests.render.markup import GFM, page_of

PIXEL = "data:image/png;base64,AAAA"


def text(content):
    return block_markdown(Block(BlockType.TEXT, content))


@pytest.mark.parametrize(
    "prose",
    [
        "See [1], [2]: R&D costs $5 (about 3.5%), and p < 0.05 or p<0.01!",
        r"C:\Users\me, snake_case_name, 2 * 3 * 4, #1 in C#, a | b, ~5 km",
        "Name*: ______ e-mail a.b@c.org, https://x.org/a_b_c?d=1&e=2",
        "3.14 is near; -5 is not",
        "#hashtag 你好，世界",
    ],
)
def test_ordinary_prose_is_left_alone(prose):
    assert text(prose) == prose


@pytest.mark.parametrize(
    ("content", "markdown"),
    [
        ("the <lazy> dog", "the &lt;lazy> dog"),
        ("$5 and $6", r"\$5 and \$6"),
        ("# not a title", r"\# not a title"),
        ("[x](javascript:alert(1))", r"[x\](javascript:alert(1))"),
        (r"costs $5 \(x^2\)", r"costs \$5 $x^2$"),
        (r"\(a\)\(b\)1", "$a$ $b$ 1"),
        (r"\(a<b\) \(50%\)", r"$a< b$ $50\%$"),
        (r"\(\href{javascript:x}{y}\)", r"$\backslash href{javascript:x}{y}$"),
        ("one\ntwo\n\nthree", "one  \ntwo\n\nthree"),
    ],
)
def test_text(content, markdown):
    assert text(content) == markdown


def test_a_page():
    page = page_of(
        Block(BlockType.HEADER, "Running head"),
        Block(BlockType.TITLE, "Report"),
        Block(BlockType.HEADING, "Aims", level=3),
        Block(BlockType.FORMULA, "a\n= b"),
        Block(BlockType.FIGURE, ""),
        Block(BlockType.FIGURE, "", image=PIXEL),
        Block(BlockType.CODE, "```\nx", language="python"),
    )
    assert page_markdown(page) == (
        f"# Report\n\n### Aims\n\n$$a = b$$\n\n![Figure]({PIXEL})\n\n````python\n```\nx\n````"
    )


def test_a_footer_shows_where_there_is_no_other_text():
    assert page_markdown(page_of(Block(BlockType.FIGURE, ""), Block(BlockType.FOOTER, "7"))) == "7"


def test_lists_nest():
    items = [("a", 1, "9."), ("b", 2, None), ("c", 5, "2."), ("d", 1, "10."), ("e", 1, "(f)")]
    page = page_of(*(Block(BlockType.LIST_ITEM, c, level=n, marker=m) for c, n, m in items))
    markdown = page_markdown(page)
    assert markdown == "9. a\n   - b\n\n     2. c\n10. d\n- (f) e"
    assert GFM.render(markdown).count("<li>") == len(items)


def test_a_table_without_spans_has_pipes_and_loses_no_cell():
    table = r"<table><tr><td>a|b</td></tr><tr><td>\(|x|\)</td><td>1<br>&lt;i&gt;</td></tr></table>"
    assert block_markdown(Block(BlockType.TABLE, table)) == (
        "| a\\|b |  |\n| --- | --- |\n| $\\vert x\\vert$ | 1<br>&lt;i> |"
    )


def test_a_table_with_spans_is_html():
    table = r'<table><tr><td colspan="2" onclick="x">\(a\) <img src=x></td></tr></table>'
    block = Block(BlockType.TABLE, table)
    assert (
        block_markdown(block)
        == table_html(block)
        == ('<table><tr><td colspan="2">$a$ &lt;img src=x&gt;</td></tr></table>')
    )


@pytest.mark.parametrize(
    ("image", "target"), [("my scan/1.png", "my%20scan/1.png"), ("javascript:x", "javascript%3Ax")]
)
def test_a_figure_may_name_a_file(image, target):
    assert block_markdown(Block(BlockType.FIGURE, "", image=image)) == f"![Figure]({target})"
