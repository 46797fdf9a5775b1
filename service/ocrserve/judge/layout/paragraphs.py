"""Groups a column's rows into paragraphs, and tells headings and list items from the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from ocrserve.document import BlockType
from ocrserve.judge.layout.pieces import (
    HEADING_SIZE,
    MARKER,
    MAX_LEADING,
    Row,
    gap_between,
    same_size,
)
from ocrserve.judge.layout.tables import is_split

PARAGRAPH_GAP = 0.4
"""Beyond the column's usual leading."""
INDENT = 0.7
SLACK = 2
"""A line ended early if the next word would have fitted with this much to spare."""
TITLE_SIZE = 1.6
MAX_HEADING_ROWS, MAX_HEADING_LENGTH = 3, 160

_SIGN = re.compile(r"[-–—+*·](?!\S)|[•◦▪●■]|[一二三四五六七八九十]+、|\d{1,2}(\.\d{1,2})+ [A-Z]")
_ENDS_SENTENCE = tuple(".!?:;。！？：；")
_CAPTION = re.compile(r"(Fig(ure|\.)?|Table|Tab\.|Abb\.|图|表) ?\d+([.-]\d+)*([.:]| [^a-z])")


@dataclass(frozen=True)
class Body:
    """The page's ordinary type."""

    size: float
    bold: bool


def size_of(row: Row) -> float:
    return max(row, key=lambda piece: len(piece.line.text)).size


def _bold(row: Row) -> bool:
    return all(piece.line.bold for piece in row)


def _starts_item(row: Row) -> bool:
    text = row[0].line.text.strip()
    return bool(_SIGN.match(text) or MARKER.fullmatch(text.partition(" ")[0]))


def paragraphs_of(rows: list[Row]) -> Iterator[list[Row]]:
    if not rows:
        return
    gaps = [gap_between(above, below) / size_of(below) for above, below in pairwise(rows)]
    wrapped = [gap for gap, below in zip(gaps, rows[1:], strict=True) if below[0].wrapped]
    leading = median(wrapped) if wrapped else min([*gaps, MAX_LEADING / 2])
    edge = max(row[-1].right for row in rows)
    paragraph = rows[:1]
    for gap, row in zip(gaps, rows[1:], strict=True):
        spaced = gap > max(leading, 0) + PARAGRAPH_GAP and not row[0].wrapped
        if spaced or _breaks(paragraph, row, edge):
            yield paragraph
            paragraph = []
        paragraph.append(row)
    yield paragraph


def _breaks(paragraph: list[Row], row: Row, edge: float) -> bool:
    above, size = paragraph[-1], size_of(row)
    if above[-1].wraps_to is row[0] and row[0].line.text[0].islower():
        return False
    if is_split(above) or is_split(row) or _bold(above) != _bold(row):
        return True
    # A short line has too few letters to show its size, and a formula's says nothing.
    measurable = row[0].long or size > size_of(above) or not above[-1].long
    if measurable and not same_size(size_of(above), size) and not row[0].line.maths:
        return True
    text = row[0].line.text
    word = row[0].width * len(row[0].line.words[0].text if row[0].line.words else text) / len(text)
    ended = above[-1].line.text.endswith(_ENDS_SENTENCE)
    if _starts_item(row) and (ended or _starts_item(paragraph[0]) or not above[-1].wrapped):
        return True
    shift = row[0].left - above[0].left
    if abs(shift) > INDENT * size and abs(shift + row[-1].right - above[-1].right) < size:
        return ended  # Both are centred.
    if len(paragraph) > 1 and abs(shift) > INDENT * size and ended:
        return True
    reach = (
        edge if ended or not above[-1].long else max(r[-1].right for r in (*paragraph[-2:], row))
    )
    return above[-1].right + word + SLACK * size < reach


def type_of(paragraph: list[Row], text: str, body: Body) -> BlockType:
    if _CAPTION.match(text):
        return BlockType.CAPTION
    scale = min(map(size_of, paragraph)) / body.size
    stands_out = scale >= HEADING_SIZE or (all(map(_bold, paragraph)) and not body.bold)
    short = len(paragraph) <= MAX_HEADING_ROWS and len(text) <= MAX_HEADING_LENGTH
    plain = not any(piece.line.maths for row in paragraph for piece in row)
    worded = sum(map(str.isalpha, text)) > 1 and not text.endswith(tuple(".,;。，；"))
    if stands_out and short and plain and worded and not is_split(paragraph[0]):
        return BlockType.TITLE if scale >= TITLE_SIZE else BlockType.HEADING
    marker, _, rest = text.partition(" ")
    found = MARKER.fullmatch(marker)
    listed = found and rest and (found["bullet"] or found["number"])
    return BlockType.LIST_ITEM if listed else BlockType.TEXT
