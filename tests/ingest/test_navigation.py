import pikepdf
import pytest
from pikepdf import Dictionary, Name

from ocrserve.document import Bookmark
from tests.ingest.helpers import (
    document,
    paragraph,
    saved,
    surveyed,
    text,
)


@pytest.mark.parametrize("rotate", [0, 90])
def test_links_to_the_web_and_to_mail_have_their_words(read, rotate):
    made = document(text() + paragraph(6, left=200))
    urls = [
        "https://example.org/a b",
        "mailto:office@example.org",
        "javascript:alert(1)",
        "file:///a",
    ]
    made.pages[0].Annots = [
        Dictionary(Subtype=Name.Link, Rect=[124, 696, 160, 712], A=Dictionary(S=Name.URI, URI=url))
        for url in urls
    ]
    made.pages[0].Rotate = rotate
    found = [(link.url, link.text) for link in read(made).links]
    assert found == [("https://example.org/a%20b", "office"), (urls[1], "office")]


def test_bookmarks_belong_to_the_page_that_they_lead_to(store):
    made = document(text(), text())
    with made.open_outline() as outline:
        outline.root.append(chapter := pikepdf.OutlineItem("Berths", 1))
        chapter.children.append(pikepdf.OutlineItem("Fees", 1))
    source = store(saved(made))
    assert surveyed(source).bookmarks == ()
    assert surveyed(source, 2).bookmarks == (Bookmark("Berths", 1), Bookmark("Fees", 2))
