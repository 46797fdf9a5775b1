"""Whether a table or a paragraph goes on over a page break. In doubt, it does not."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto

from ocrserve.document import Block, BlockType, Cell, Page
from ocrserve.render.content import folded
from ocrserve.render.grid import header_rows, text_rows
from ocrserve.render.margins import MARGINS, is_page_number, wordings
from ocrserve.render.text import inline_text
from ocrserve.similarity import UNSPACED, split_words
from ocrserve.table import cells_of, column_count, rows_of

_FOOT = 0.75
"""A block that ends below this has run out of page."""
_HEAD = 0.25
"""A letterhead ends above this."""
_SAME_PLACE = 0.02
"""Of the page's size. It allows for a model's loose boxes, and for a scanner's feed."""
_SAME_WIDTH = 0.1
"""Of the page's width. It allows for a model's loose boxes, and for facing pages' margins."""
_LINE_WORDS = 5
"""Fewer words than this do not fill a line, so they did not wrap."""
_PROSE_WORDS = 15
_MAX_NOTE_CHARACTERS = 100

_GOES_ON = (
    r"continued|cont['’]?d\.?|cont\.|fortsetzung|suite|continuación|продолжение|[续續]表?|続き"
    r"|(?:balance )?(?:carried|brought) forward|übertrag"
)
_CONTINUED = re.compile(
    rf"[(（](?:{_GOES_ON})[^()]*[)）]|^(?:{_GOES_ON})(?: (?:on|from|overleaf)\b|[\W\d]*$)"
    r"|^table \S+\W+continued\W*$",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"(?:grand )?totale?(?: due| amount)?|(?:gesamt)?summe|gesamt(?:betrag)?"
    r"|итого|[合总總][计計]",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(
    r"[.!?:…。！？：؟।][\"'”’»)\]）」』]*(?:\\\(\^[^()]*\\\)|\[[\d, –-]+\])?$"
)
_ITEM_START = re.compile(r"\(?(?:\w|[ivx]+|[\d.]+)[.)]\s")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_BROKEN_WORD = re.compile(r"(?<![\w-])([^\W\d_]+)[-\u00ad]$")
_DIGITS = re.compile(r"\d+")


class _Kind(Enum):
    WORDS = auto()
    YEAR = auto()
    DATE = auto()
    DECIMAL = auto()
    WHOLE = auto()


_KINDS = {
    _Kind.YEAR: re.compile(r"^(?:19|20)\d\d$"),
    _Kind.DATE: re.compile(r"\d[./-]\d\d?[./-](?:\d\d|\d{4})\b"),
    _Kind.DECIMAL: re.compile(r"\d[.,]\d\d?(?![\d.,])"),
}


def is_aside(block: Block, page: Page, beside: Sequence[Page]) -> bool:
    """Whether the block may stand between two parts: a margin, a footnote or "(continued)".

    `beside` has the pages before and after this one.
    """
    if block.type in (*MARGINS, BlockType.FOOTNOTE) or _is_stationery(block, beside):
        return True
    text = block.content.strip()
    if block.type in (BlockType.TABLE, BlockType.FIGURE) or len(text) > _MAX_NOTE_CHARACTERS:
        return False
    is_number = block.type is BlockType.TEXT and is_page_number(text, page.number)
    return is_number or _CONTINUED.search(text) is not None


def _is_stationery(block: Block, beside: Sequence[Page]) -> bool:
    """A logo, a letterhead or bank details, which models seldom label as a header or a footer."""
    if block.type not in (BlockType.TEXT, BlockType.FIGURE) or not block.boxes:
        return False
    box = block.boxes[0]
    if box[3] > _HEAD and box[1] < _FOOT:
        return False
    # One page number for both, so that "Invoice 1" on page 1 is not "Invoice 2" on page 2.
    own = wordings(block.content, 0)
    return any(
        own & wordings(other.content, 0)
        for page in beside
        for other in page.blocks
        if other.boxes and math.dist(box[:2], other.boxes[0][:2]) < _SAME_PLACE
    )


def are_neighbours(before: Page, after: Page) -> bool:
    """Whether one page follows the other in the same document.

    Headers that differ only in a number that is not the page's belong to two accounts or invoices.
    """
    if after.number != before.number + 1:
        return False
    earlier, later = (
        [wordings(b.content, page.number) for b in page.blocks if b.type is BlockType.HEADER]
        for page in (before, after)
    )
    known = {key for keys in earlier for key in keys}
    patterns = {_DIGITS.sub("0", key) for key in known}
    new = (key for keys in later if known.isdisjoint(keys) for key in keys)
    return not any(_DIGITS.sub("0", key) in patterns for key in new)


def paragraph_continues(before: Block, after: Block) -> bool:
    if before.type not in (BlockType.TEXT, BlockType.LIST_ITEM) or after.type is not BlockType.TEXT:
        return False
    end, start = before.content.rstrip(), after.content.lstrip()
    if not (end and start) or _SENTENCE_END.search(end) or _ITEM_START.match(start):
        return False
    words = len(split_words(end))
    if start[0].islower():
        return words >= _LINE_WORDS
    # A name, a number or a script without capitals: both sides must be plainly prose.
    is_prose = words >= _PROSE_WORDS and any(map(_SENTENCE_END.search, split_words(start)))
    if start[0].isalpha() and not start[0].isupper():
        return is_prose
    return is_prose and (end[-1] == "," or (end[-1].islower() and _reaches_foot(before)))


def seam(before: str, after: str) -> str:
    """`before`, ending as it must for `after` to follow it."""
    before, after = before.rstrip(), after.lstrip()
    last = before.rsplit(maxsplit=1)[-1]
    if (broken := _BROKEN_WORD.search(last)) and after[0].islower():
        compound = f"{broken[1]}-{after.split(maxsplit=1)[0].rstrip('.,;:')}"
        return before if compound in before or compound in after else before[:-1]
    is_hyphenated = len(last) > 1 and last.endswith("-")
    is_unspaced = _UNSPACED.match(before[-1]) or _UNSPACED.match(after[0])
    return before if is_hyphenated or is_unspaced else f"{before} "


def continuing_row(first: Block, before: Block, after: Block) -> int | None:
    """The row of `after` from which it continues `before`, or None if it is another table.

    `first` is the table's first part, which has its header. It may be `before` itself.
    """
    head, above, below = cells_of(first), cells_of(before), cells_of(after)
    if not (above and below) or column_count(head) != column_count(below):
        return None
    rows = text_rows(above)
    if any(_TOTAL.fullmatch(text.strip(" :")) for text in rows[-1]) and len(rows) > 1:
        return None
    if not _line_up(before, after):
        return None
    repeated = _repeated_rows(head, below)
    if repeated >= header_rows(below):
        return repeated
    body = rows[header_rows(above) :] if before is first else rows
    rest = [cell for cell in below if cell.row >= repeated]
    return repeated if _same_data(body, rest, _reaches_foot(before)) else None


def _reaches_foot(block: Block) -> bool:
    return bool(block.boxes) and block.boxes[-1][3] > _FOOT


def _line_up(before: Block, after: Block) -> bool:
    """Whether the tables are as wide as each other, and their columns in the same places."""
    if not (before.boxes and after.boxes):
        return True
    (left, _, right, _), (next_left, _, next_right, _) = before.boxes[-1], after.boxes[0]
    if max(abs(next_left - left), abs((next_right - next_left) - (right - left))) > _SAME_WIDTH:
        return False
    above, below = _column_extents(before, left), _column_extents(after, next_left)
    # No column's print may reach into a neighbour's on the other page.
    return not any(
        one[column][0] > other[column + 1][0] or other[column][1] > one[column + 1][1]
        for one, other in ((above, below), (below, above))
        for column in one.keys() & other.keys()
        if column + 1 in one and column + 1 in other
    )


def _column_extents(table: Block, origin: float) -> dict[int, tuple[float, float]]:
    extents: dict[int, tuple[float, float]] = {}
    for cell in cells_of(table):
        if cell.box and cell.column_span == 1:
            left, right = cell.box[0] - origin, cell.box[2] - origin
            known = extents.get(cell.column, (left, right))
            extents[cell.column] = min(left, known[0]), max(right, known[1])
    return extents


def _repeated_rows(head: Sequence[Cell], below: Sequence[Cell]) -> int:
    """How many of the header's rows stand again at the top of `below`."""
    header = [[folded(cell.text) for cell in row] for row in rows_of(head)[: header_rows(head)]]
    count = 0
    for row in rows_of(below)[: len(header)]:
        # A row with an amount or a date is data, and the same booking may well occur twice.
        is_data = {_kind(cell.text) for cell in row} & {_Kind.DECIMAL, _Kind.DATE}
        if is_data or [folded(cell.text) for cell in row] not in header:
            break
        count += 1
    return count


def _kind(text: str) -> _Kind | None:
    """None for a cell that holds nothing, or only a dash."""
    text = inline_text(text)
    digits, letters = sum(map(str.isdigit, text)), sum(map(str.isalpha, text))
    if letters > digits:
        return _Kind.WORDS
    if not digits:
        return None
    return next((kind for kind, form in _KINDS.items() if form.search(text)), _Kind.WHOLE)


def _columns(rows: Sequence[Sequence[str]]) -> dict[int, list[str]]:
    columns: dict[int, list[str]] = defaultdict(list)
    for row in rows:
        for column, text in enumerate(row):
            if text:
                columns[column].append(text)
    return columns


def _kinds(rows: Sequence[Sequence[str]]) -> dict[int, set[_Kind]]:
    found = ((i, {k for k in map(_kind, texts) if k}) for i, texts in _columns(rows).items())
    return {column: kinds for column, kinds in found if kinds}


def _same_data(body: list[list[str]], below: Sequence[Cell], at_foot: bool) -> bool:
    """Whether `below` has the same kinds of values as `body`, and no header of its own."""
    if not (rows := [row for row in text_rows(below) if any(row)]):
        return False
    if not body:
        return at_foot and not set(map(_kind, rows[0])) <= {None, _Kind.WORDS, _Kind.YEAR}
    known, found = _kinds(body), _kinds(rows)
    if any(known[column].isdisjoint(found[column]) for column in known.keys() & found.keys()):
        return False
    numeric = [column for column, kinds in known.items() if kinds != {_Kind.WORDS}]
    # The first row with something in a column of numbers is either data or a header.
    for row in rows:
        kinds = {i: kind for i in numeric if i < len(row) and (kind := _kind(row[i]))}
        if kinds:
            fits = sum(kind in known[i] - {_Kind.WORDS} for i, kind in kinds.items())
            return fits > sum(kind not in known[i] for i, kind in kinds.items())
    is_marked = all(cell.header for cell in below if cell.row == below[0].row)
    return not is_marked and _same_words(body, rows, at_foot)


def _same_words(body: list[list[str]], rows: list[list[str]], at_foot: bool) -> bool:
    """Words tell little: a value may recur, and a header is shorter than what it heads."""
    earlier, others = _columns(body), _columns(body + rows[1:])
    top = [(column, text) for column, text in enumerate(rows[0]) if text]
    if any(text in earlier[column] for column, text in top):
        return True
    return at_foot and all(len(text) >= min(map(len, others[i]), default=0) for i, text in top)
