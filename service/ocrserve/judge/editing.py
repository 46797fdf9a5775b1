"""Writes the witness's words into a passage, and passages back into their blocks."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ocrserve.document import Block, Cell
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.currency import Signs
from ocrserve.judge.gaps import text_of
from ocrserve.judge.kinds import plain
from ocrserve.judge.layout import join_lines
from ocrserve.judge.lost_rows import LostRow
from ocrserve.judge.passages import Passage, Token, loose_signs, printed_text, with_signs
from ocrserve.judge.signs import facing
from ocrserve.similarity import UNSPACED
from ocrserve.table import column_count, with_cells
from ocrserve.witness import Line, part_of

_NEEDS_NO_SPACE = re.compile(rf"[\s{UNSPACED}]")
_MARKER = re.compile(r"(\S*\w\S*)\s+(.*)", re.S)


def edited(passage: Passage, differences: Iterable[Difference], alignment: Alignment) -> str:
    """The passage's text, with the witness's side of these differences."""
    spans = sorted(((_span(each, alignment), each) for each in differences), key=lambda s: s[0])
    text, done = "", 0
    for (start, end), difference in spans:
        text = _joined(text, passage.text[done : max(start, done)])
        text = _joined(text, _lost_signs(difference, alignment))
        text = _joined(text, printed_text(difference.words) if difference.words else "")
        done = max(end, done)
    return _joined(text, passage.text[done:]).strip()


def _lost_signs(difference: Difference, alignment: Alignment) -> str:
    """Those that stand between lost words and the word before them, as in `2010 – 2012`."""
    if difference.tokens or not (before := difference.before):
        return ""
    last, following = alignment.matches[before].words[-1], before.index + 1
    has_its_own = any(not piece.key for piece in before.passage.pieces[following : following + 1])
    signs = range(last.index + 1, with_signs([last]).stop)
    if has_its_own or not signs or last.line is not difference.words[0].line:
        return ""
    return part_of(last.line, signs).text


def _span(difference: Difference, alignment: Alignment) -> tuple[int, int]:
    """The model's text that gives way, with the signs for which the witness brings its own."""
    pieces, tokens, words = difference.passage.pieces, difference.tokens, difference.words
    if tokens:
        first, stop = tokens[0].index, tokens[-1].index + 1
    elif difference.before:
        last = alignment.matches[difference.before].words[-1]
        first = difference.before.index + 1
        for _ in range(last.index + 1, with_signs([last]).stop):
            first += first < len(pieces) and not pieces[first].key
        stop = first
    else:
        first = stop = 0
    if not words or with_signs(words[-1:]).stop > words[-1].index + 1:
        while stop < len(pieces) and not pieces[stop].key and (tokens or difference.before):
            stop += 1
        owed = _signs_before_the_next(difference, alignment)
        while stop > first and not pieces[stop - 1].key:
            if not owed.endswith(sign := plain(pieces[stop - 1].text)):
                break
            owed, stop = owed.removesuffix(sign), stop - 1
    if (not words and not difference.before) or (
        words and with_signs(words[:1])[0] < words[0].index
    ):
        while first and not pieces[first - 1].key and tokens:
            first -= 1
    if words and tokens:
        first, stop = _with_doubled_signs(pieces, first, stop, plain(printed_text(words)))
    if first == stop:
        return (pieces[first - 1].end,) * 2 if first else (0, 0)
    return pieces[first].start, pieces[stop - 1].end


def _with_doubled_signs(pieces: list[Token], first: int, stop: int, new: str) -> tuple[int, int]:
    """A model may set a space inside a bracket or before a comma, which the new text brings too."""
    opening, closing = facing(new, 1), facing(new, -1)
    signs = ""
    while first and not pieces[first - 1].key:
        if (signs := plain(pieces[first - 1].text) + signs) not in opening:
            break
        first -= 1
    signs = ""
    while stop < len(pieces) and not pieces[stop].key:
        if (signs := signs + plain(pieces[stop].text)) not in closing:
            break
        stop += 1
    return first, stop


def _signs_before_the_next(difference: Difference, alignment: Alignment) -> str:
    """Those that are printed in front of the next matched word, and that no edit will write."""
    if difference.after is None:
        return ""
    word = alignment.matches[difference.after].words[0]
    if difference.words:
        return facing(plain(word.text), 1)
    printed = text_of(word.line, loose_signs(word, -1)) + word.text
    start = difference.before.end if difference.before else 0
    kept = difference.passage.text[start : difference.tokens[0].start]
    return facing(plain(printed), 1).removeprefix(plain(kept))


def _joined(one: str, other: str) -> str:
    if one[-1:].isspace() and other[:1].isspace():
        return one.rstrip(" ") + other if other[0] == "\n" else one + other.lstrip(" ")
    bare = one and other and not _NEEDS_NO_SPACE.search(one[-1] + other[0])
    return f"{one} {other}" if bare else one + other


def with_text(block: Block, text: str) -> Block:
    if block.marker and not text.startswith(f"{block.marker} "):
        match = _MARKER.fullmatch(text)
        # The number was corrected, or else text was put in front of it.
        if match and len(match[1]) <= len(block.marker) + 1:
            return replace(block, marker=match[1], content=match[2])
        return replace(block, marker=None, content=text)
    return replace(block, content=text.removeprefix(f"{block.marker} ") if block.marker else text)


def with_rows(
    block: Block,
    texts: Mapping[Passage, str],
    cells: Sequence[Passage],
    added: Sequence[LostRow],
    removed: set[int],
) -> Block:
    """The table with these cells' new texts, and with rows put in and taken out."""
    old = [replace(p.cell, text=texts.get(p, p.text)) for p in cells if p.cell]
    width, signs = column_count(old), Signs(old)
    places, gone = sorted(lost.before for lost in added), sorted(removed)

    def shifted(row: int, inclusive: bool = True) -> int:
        return row + bisect_left(places, row + inclusive) - bisect_left(gone, row)

    new = [
        replace(
            cell,
            row=shifted(cell.row),
            row_span=shifted(cell.row + cell.row_span, inclusive=False) - shifted(cell.row),
        )
        for cell in old
        if cell.row not in removed
    ]
    tall = [cell for cell in new if cell.row_span > 1]
    for count, lost in enumerate(added):
        row = lost.before + count - bisect_left(gone, lost.before)
        spanned = {
            column
            for cell in tall
            if cell.row < row < cell.row + cell.row_span
            for column in range(cell.column, cell.column + cell.column_span)
        }
        free = [column for column in range(width) if column not in spanned] or [width]
        lines: dict[int, list[Line]] = {column: [] for column in free}
        for column, line in zip(lost.columns, lost.lines, strict=True):
            lines[min(free, key=lambda each: abs(each - column))].append(line)
        joined = signs.in_place({column: join_lines(own) for column, own in lines.items()})
        new += (Cell(row, column, text=text) for column, text in joined.items())
    return with_cells(block, new)
