"""Text, HTML, and what the whole-document formats share."""

import pytest

from ocrserve.document import Block, BlockType, Document, Page, PageStatus, PageWarning
from ocrserve.render import document_html, document_markdown, document_text, page_html, page_text
from tests.render.markup import Dom, page_of

PAGES = (
    page_of(Block(BlockType.TEXT, "First")),
    Page(2, PageStatus.FAILED, warnings=(PageWarning("timeout", "It took <too> long."),)),
    Page(3, PageStatus.BLANK),
    Page(4, PageStatus.PARTIAL, blocks=(Block(BlockType.TEXT, "Half"),)),
)


def as_html(pages):
    return document_html(Document("id", "model", "</title><script>.pdf", 4, pages, 1.0))


@pytest.mark.parametrize("render", [document_markdown, document_text, as_html])
def test_flagged_pages_are_visible(render):
    output = render(PAGES)
    marks = ["First", "Page 2 could not be read: It took", "Page 4 may be incomplete", "Half"]
    assert sorted(marks, key=output.index) == marks
    assert "Page 3 " not in output


def test_the_html_document_is_self_contained():
    dom = Dom(as_html(PAGES))
    assert dom.tags == {"html", "head", "meta", "title", "style", "body", "section", "p"}
    assert not dom.attributes & {"src", "href", "style"}
    assert "It took <too> long." in dom.text


def test_text():
    page = page_of(
        Block(BlockType.TITLE, "Report"),
        Block(BlockType.LIST_ITEM, "<a>", level=1, marker="1."),
        Block(BlockType.LIST_ITEM, "b", level=2),
        Block(BlockType.TABLE, "<table><tr><td></td><td>a &amp; b</td></tr></table>"),
        Block(BlockType.TEXT, r"\({}^{89}\)Zr, \(5 \pm 1\%\), \(-80^{\circ}C\), \(\mu\)g"),
        Block(BlockType.FORMULA, r"\frac{a}{b}"),
        Block(BlockType.FOOTER, "7"),
    )
    assert page_text(page) == (
        "Report\n\n1. <a>\n  - b\n\n\ta & b\n\n⁸⁹Zr, 5 ± 1%, -80°C, μg\n\n$\\frac{a}{b}$"
    )


def test_a_form_feed_parts_the_pages_of_text():
    assert len(document_text(PAGES).split("\f")) == len(PAGES)


def test_each_element_names_its_block():
    page = page_of(
        Block(BlockType.HEADER, "left out"),
        Block(BlockType.LIST_ITEM, "a", level=1, marker="3."),
        Block(BlockType.LIST_ITEM, "b", level=2),
        Block(BlockType.FIGURE, "", image="https://example.org/tracker.png"),
        Block(BlockType.TABLE, "<table><tr><td>1</td></tr></table>"),
    )
    dom = Dom(page_html(page))
    named = [(tag, found["data-block"]) for tag, found in dom.elements if "data-block" in found]
    assert named == [("li", "1"), ("li", "2"), ("figure", "3"), ("div", "4")]
    assert "img" not in dom.tags


def test_maths_is_mathml():
    latex = r"\begin{aligned}a&=\frac{1}{2}\\&<\text{<b>x</b>}\end{aligned}"
    dom = Dom(page_html(page_of(Block(BlockType.FORMULA, latex))))
    assert {"math", "mtable", "mfrac"} <= dom.tags and "b" not in dom.tags
    assert "&" not in dom.text


@pytest.mark.parametrize("latex", [r"\left( x^", "{" * 3000, "x" * 5000])
def test_maths_that_cannot_be_converted_is_shown_as_written(latex):
    dom = Dom(page_html(page_of(Block(BlockType.FORMULA, latex))))
    assert "code" in dom.tags and dom.text == latex
