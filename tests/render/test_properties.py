"""Whatever is printed on a page stays text, as judged by real parsers."""

import html

from hypothesis import given, settings
from hypothesis import strategies as st

from ocrserve.document import Block, BlockType
from ocrserve.render import block_markdown, page_html, page_markdown
from tests.render.markup import GFM, GFM_WITH_MATHS, Dom, page_of

SYNTAX = [
    *"\\`*_~$#<>[]()!|&-+=:;.@1aé ", "\n", "\n\n", "\r", "\t", "    ", "```", "~~~", "---", "**",
    "1. ", "- ", "# ", "&lt;", "&#42;", "<script>", "<img src=x onerror=y>", "<!--", "<1@b.c>",
    "[x](javascript:y)", "![x](y)", "[x]: y", "[x]", "|-|", "</table>", "<br>", "\xa0",
]  # fmt: skip
LATEX = ["\\(", "\\)", "\\text{", "}", "\\href{javascript:y}{x}", "\\style{a:b}{x}", "\\color{"]
PROSE = [BlockType.TEXT, BlockType.HEADING, BlockType.LIST_ITEM, BlockType.CODE, BlockType.TABLE]
OWN_TAGS = {
    BlockType.TEXT: {"p", "br"},
    BlockType.HEADING: {"h2"},
    BlockType.LIST_ITEM: {"ul", "li", "p", "br"},
    BlockType.CODE: {"pre", "code"},
    BlockType.TABLE: {"table", "thead", "tr", "th", "br"},
}
thorough = settings(max_examples=400)


def printed(pieces):
    return st.lists(st.sampled_from(pieces), max_size=12).map("".join)


def block_of(kind, text, span=""):
    if kind is BlockType.TABLE:
        text = f"<table><tr><td{span}>{html.escape(text)}</td></tr></table>"
    return Block(kind, text)


def check_reads_back(kind, text):
    block = block_of(kind, text)
    dom = Dom(GFM_WITH_MATHS.render(block_markdown(block)))
    assert dom.tags <= OWN_TAGS[kind]
    assert "".join(dom.text.split()) == "".join(text.split())
    assert "".join(Dom(page_html(page_of(block))).text.split()) == "".join(text.split())


def check_is_inert(blocks):
    page = page_of(*blocks)
    for parser in (GFM, GFM_WITH_MATHS):
        dom = Dom(parser.render(page_markdown(page)))
        assert not dom.tags & {"script", "img", "a"}
        assert dom.attributes <= {"class", "colspan"}
    dom = Dom(page_html(page))
    assert not dom.tags & {"script", "img", "a"}
    assert not dom.attributes & {"style", "href", "src", "onerror"}


@thorough
@given(st.sampled_from(PROSE), printed(SYNTAX).filter(lambda text: "\\(" not in text))
def test_text_reads_back_as_itself(kind, text):
    check_reads_back(kind, text)


@thorough
@given(
    st.lists(
        st.builds(
            block_of,
            st.sampled_from(BlockType),
            printed(SYNTAX + LATEX * 4),
            st.sampled_from(["", ' colspan="2"']),
        ),
        max_size=3,
    )
)
def test_nothing_is_smuggled_through_maths_code_or_cells(blocks):
    check_is_inert(blocks)
