"""Real parsers, to see what a viewer would make of our output."""

from html.parser import HTMLParser

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from ocrserve.document import Page, PageStatus

GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])
GFM_WITH_MATHS = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(dollarmath_plugin)


class Dom(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements = []
        self.text = ""
        self.feed(source)
        self.close()

    @property
    def tags(self):
        return {tag for tag, _ in self.elements}

    @property
    def attributes(self):
        return {name for _, attributes in self.elements for name in attributes}

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def page_of(*blocks):
    return Page(1, PageStatus.OK, blocks=blocks)
