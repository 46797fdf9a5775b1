"""A document in every format. Whatever was read from a page stays text in each."""

from ocrserve.render.content import page_notice
from ocrserve.render.formats import MEDIA_TYPES, SUFFIXES, write
from ocrserve.render.html import document_html, page_html
from ocrserve.render.margins import MarginFilter
from ocrserve.render.markdown import (
    block_markdown,
    document_markdown,
    join_markdown,
    page_markdown,
    table_html,
)
from ocrserve.render.text import document_text, page_text

__all__ = [
    "MEDIA_TYPES",
    "SUFFIXES",
    "MarginFilter",
    "block_markdown",
    "document_html",
    "document_markdown",
    "document_text",
    "join_markdown",
    "page_html",
    "page_markdown",
    "page_notice",
    "page_text",
    "table_html",
    "write",
]
