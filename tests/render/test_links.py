import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrserve.document import Link, Word
from tests.render.markup import GFM_WITH_MATHS, Dom
from tests.render.reports import block, pages, table, written
from tests.render.test_properties import SYNTAX, printed

URL = "https://example.org/a"
BOX = (0.5, 0.1, 0.6, 0.12)


def viewed(one):
    document = pages([one])
    body = written(document, "html").partition("<body>")[2]
    return Dom(GFM_WITH_MATHS.render(written(document, "markdown"))), Dom(body)


def targets(dom):
    return [found["href"] for tag, found in dom.elements if tag == "a"]


@pytest.mark.parametrize("kind", ["text", "heading", "list_item", "table"])
@pytest.mark.parametrize("url", [URL, "mailto:a@example.org", "http://example.org/?a=1&copy;=2"])
def test_a_link_survives(kind, url):
    links = (Link(url, BOX, "our terms"),)
    text = "See our\nterms now"
    one = table((text,), links=links) if kind == "table" else block(text, kind, links=links)
    assert [targets(dom) for dom in viewed(one)] == [[url], [url]]


@pytest.mark.parametrize("url", ["javascript:x", " javascript:x", "file:///a", "data:,a", "//a.b"])
def test_other_schemes_are_dropped(url):
    one = block("See terms", links=(Link(url, BOX, "terms"),))
    assert [targets(dom) for dom in viewed(one)] == [[], []]
    assert url not in str(written(pages([one]), "json"))


def test_the_link_goes_on_the_word_that_it_lies_on():
    words = Word("here", (0.1, 0.1, 0.2, 0.12)), Word("or"), Word("here", BOX)
    one = block("here or here", words=words, links=(Link(URL, BOX, "here"),))
    assert written(pages([one]), "markdown") == f"here or [here]({URL})"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(printed(SYNTAX), printed(SYNTAX), printed(SYNTAX), st.sampled_from(["", ') <b>"|$_*\\']))
def test_a_link_changes_no_text_and_brings_no_markup(before, label, after, tail):
    text = before + label + after
    if "\\(" in text:
        return
    for dom in viewed(block(text, links=(Link(URL + tail, BOX, label),))):
        assert dom.tags <= {"section", "p", "br", "a"}
        assert "".join(dom.text.split()) == "".join(text.split())
        assert all(target.startswith(URL) for target in targets(dom))
