"""Groups a column's rows into paragraphs, and tells headings and list items from the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from ocrserve.document import BlockType
from ocrserve.judge.layout.pieces import (
    HEADING_SIZE,
    LONG,
    MARKER,
    MAX_LEADING,
    SLACK,
    Row,
    gap_between,
)
from ocrserve.judge.layout.tables import is_split

PARAGRAPH_GAP = 0.4
"""Beyond the column's usual leading."""
INDENT = 0.7
TITLE_SIZE = 1.6
MAX_HEADING_LENGTH = 160

_SIGN = re.compile(r"[-–—+*·](?!\S)|[•◦▪●■]|[一二三四五六七八九十]+、|\d{1,2}(\.\d{1,2})+ [A-Z]")
_CAPITALS = re.compile(r"[\d. ]*[A-ZÀ-Þ]{3}[A-ZÀ-Þ\d\W]*")
_BULLET = re.compile("[•◦▪●■—–]")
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
    marker, _, rest = text.partition(" ")
    return bool(_SIGN.match(text) or (MARKER.fullmatch(marker) and (rest or len(row) > 1)))


def paragraphs_of(rows: list[Row], body: Body) -> Iterator[list[Row]]:
    if not rows:
        return
    gaps = [gap_between(above, below) / size_of(below) for above, below in pairwise(rows)]
    wrapped = [gap for gap, below in zip(gaps, rows[1:], strict=True) if below[0].wrapped]
    leading = median(wrapped) if wrapped else min([*gaps, MAX_LEADING / 2])
    edge = max(piece.right for row in rows for piece in row)
    paragraph = rows[:1]
    for gap, row in zip(gaps, rows[1:], strict=True):
        spaced = gap > max(leading, 0) + PARAGRAPH_GAP and not row[0].wrapped
        entry = not wrapped and _is_entry(paragraph[-1], row, body)
        if spaced or entry or _breaks(paragraph, row, edge):
            yield paragraph
            paragraph = []
        paragraph.append(row)
    yield paragraph


def _is_entry(above: Row, row: Row, body: Body) -> bool:
    """Where no sentence runs on from line to line, as in an address, a short line stands alone."""
    last, size = above[-1], size_of(above)
    heading = size >= HEADING_SIZE * body.size or _bold(above)
    short = last.right - above[0].left < 2 * LONG * size
    return short and not (heading or last.line.maths or row[0].line.text[0].islower())


def _has_columns(row: Row) -> bool:
    """Justified text can have a space that is wide enough to part a line in two."""
    return is_split(row) and any(b.left - a.right > b.size for a, b in pairwise(row))


def _breaks(paragraph: list[Row], row: Row, edge: float) -> bool:
    above, size = paragraph[-1], size_of(row)
    last, first = max(above, key=lambda piece: piece.right), row[0]
    long = last.right - above[0].left >= LONG * last.size
    if last.wraps_to is first and first.line.text[0].islower():
        return False
    if _has_columns(above) or _has_columns(row):
        return True
    ended = last.line.text.endswith(_ENDS_SENTENCE)
    if long and not ended and first.line.text[0].islower() and not _starts_item(row):
        return False
    full = last.right + SLACK * size > edge and size_of(above) < TITLE_SIZE * size
    running = long and not ended and (last.wrapped or (full and not _bold(above)))
    # A formula's box, and a short last line's, say little of the size of the type.
    sized = not first.line.maths and not last.line.maths and (first.long or not long)
    resized = sized and max(size / size_of(above), size_of(above) / size) > HEADING_SIZE
    if not running and (resized or _bold(above) != _bold(row)):
        return True
    if _starts_item(row) and (not running or _starts_item(paragraph[0])):
        return True
    shift = first.left - above[0].left
    if abs(shift) > INDENT * size:
        centred = abs(shift + row[-1].right - last.right) < size
        if centred or (len(paragraph) > 1 and ended):
            return ended
    if long and not ended and (last.wrapped or first.wraps_to or first.wrapped):
        edge = max(each[-1].right for each in (*paragraph[-2:], row))  # It may be indented.
    return first.would_fit(edge - last.right)


def type_of(paragraph: list[Row], text: str, body: Body, following: list[Row]) -> BlockType:
    if _CAPTION.match(text):
        return BlockType.CAPTION
    scale = min(map(size_of, paragraph)) / body.size
    stands_out = scale >= HEADING_SIZE or (all(map(_bold, paragraph)) and not body.bold)
    # Capitals alone mark a heading only over running text: forms and receipts are full of them.
    wraps = (piece.wraps_to and not piece.line.text.isupper() for row in following for piece in row)
    stands_out = stands_out or (_CAPITALS.fullmatch(text) is not None and any(wraps))
    short = len(text) <= MAX_HEADING_LENGTH
    plain = "=" not in text and not _BULLET.match(text)
    plain = plain and not all(piece.line.maths for row in paragraph for piece in row)
    worded = sum(map(str.isalpha, text)) > 1 and not text.endswith(tuple(".,;。，；"))
    if stands_out and short and plain and worded and not is_split(paragraph[0]):
        return BlockType.TITLE if scale >= TITLE_SIZE else BlockType.HEADING
    marker, _, rest = text.partition(" ")
    found = MARKER.fullmatch(marker)
    listed = found and rest and (found["bullet"] or found["number"])
    return BlockType.LIST_ITEM if listed else BlockType.TEXT
