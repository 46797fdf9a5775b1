"""Blocks from a witness's lines alone: paragraphs, headings, lists and tables in reading order."""

from ocrserve.judge.layout.page import (
    blocks_from,
    margins_of,
    reading_order,
    ruled_texts,
    type_size,
)
from ocrserve.judge.layout.text import join_lines

__all__ = ["blocks_from", "join_lines", "margins_of", "reading_order", "ruled_texts", "type_size"]
