"""The same digits can be another number: 1.250 and 12.50, 45 and -45, or 9% and .9%."""

import re
from collections.abc import Sequence

from ocrserve.boxes import centre, on_one_baseline
from ocrserve.judge.kinds import plain
from ocrserve.judge.passages import Match, Printed, Token, is_exact
from ocrserve.judge.strips import Strips
from ocrserve.similarity import letters
from ocrserve.witness import Line

_NUMBER = re.compile(r"(?:(?<![^-+(<>=])\.)?\d+(?:[.,:/]\d+)*")
_SIGNS = re.compile(r"(?<![\w-])-(?=[$€£¥]?\.?\d)|[%‰$€£¥<>≤≥]|\((?=[$€£¥]?[\d.,]+%?\))")
"""A minus, a unit, a bound, and the brackets that accounts put round a loss."""
_OPERATORS = re.compile(r"[+±=]")
"""The line reader takes these for each other, or for dashes."""
_COMMAND = re.compile(r"\\[a-z]")
_UNITS = frozenset("%‰$€£¥")
"""They belong to their number even if a space parts them."""


def misread_number(
    match: Match, signs: Strips[Line], own_lines: Sequence[Line], beside: tuple[str, str]
) -> list[Token] | None:
    """The model's pieces that must give way to the match's words, if they are another number.

    `signs` are the lines that have no letters, as a column of dollar signs has not.
    `own_lines` are the passage's, of which the one above may end with the number's sign.
    `beside` are the texts of the cells before and after it.
    """
    tokens, words = match.tokens, match.words
    passage, line, exact = tokens[0].passage, words[0].line, is_exact(words)
    first, stop = tokens[0].index, tokens[-1].index + 1
    before, after = passage.pieces[max(first - 1, 0) : first], passage.pieces[stop : stop + 1]
    ours = plain(passage.text[tokens[0].start : tokens[-1].end])
    theirs = _text(line, range(words[0].index, words[-1].index + 1))
    # Over two lines, a number is a fraction, or has been broken anywhere.
    if words[-1].line is not line or not _NUMBER.search(ours):
        return None
    theirs = _without_neighbours_units(theirs, ours, beside)
    following = _text(line, range(words[-1].index + 1, words[-1].index + 2))
    # In a table, it may be the next cell's.
    theirs += following if following in _UNITS and not passage.cell else ""
    apart = [p for p in (*before, *(after if following else ())) if exact and p.text in _UNITS]
    if ours == theirs and not apart:
        return None
    if _NUMBER.findall(ours) != _NUMBER.findall(theirs):
        return tokens
    # A sign may be set close in one reading and stand apart in the other, or be in LaTeX.
    written = plain("".join(piece.text for piece in passage.pieces[max(first - 1, 0) : stop + 1]))
    if not _COMMAND.search(written) and _lacks(written, theirs, exact):
        return tokens
    printed = _printed_around(words, signs, own_lines)
    invented = [piece for piece in apart if piece.text not in printed]
    if invented or _lacks(printed, ours, exact):
        return sorted([*tokens, *invented], key=lambda piece: piece.index)
    return None


def _without_neighbours_units(theirs: str, ours: str, beside: tuple[str, str]) -> str:
    """Accounts set a `$` at its column's left edge, where it can touch the amount before."""
    before, after = beside[0][-1:], beside[1][:1]
    if before in _UNITS and not ours.startswith(before):
        theirs = theirs.removeprefix(before)
    return theirs.removesuffix(after) if after in _UNITS and not ours.endswith(after) else theirs


def _text(line: Line, span: range) -> str:
    return plain("".join(word.text for word in line.words[max(span.start, 0) : span.stop]))


def _lacks(around: str, number: str, exact: bool) -> bool:
    signs = _SIGNS.findall(number) + (_OPERATORS.findall(number) if exact else [])
    return any(around.count(sign) < number.count(sign) for sign in signs)


def _printed_around(
    words: Sequence[Printed], signs: Strips[Line], own_lines: Sequence[Line]
) -> str:
    line = words[0].line
    text = _text(line, range(words[0].index - 1, words[-1].index + 2))
    apart = (own for own in signs.level_with(line.box) if on_one_baseline(own.box, line.box))
    text += plain("".join(own.text for own in apart))
    if words[0].index == 0:
        above = (own for own in own_lines if own.words and centre(own.box)[1] < line.box[1])
        if previous := max(above, key=lambda own: own.box[1], default=None):
            text += "" if letters(end := previous.words[-1].text) else plain(end)
    return text
