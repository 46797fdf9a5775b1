"""What the two readings have between a matched word and its neighbours.

`way` is 1 towards the next word, and -1 towards the one before.
"""

import re
from functools import cached_property
from typing import NamedTuple

from ocrserve.boxes import grown, height
from ocrserve.document import Word
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.kinds import plain
from ocrserve.judge.passages import SURE, Match, Passage, Printed, Token, is_exact, loose_signs
from ocrserve.judge.rows import LINE_GAP
from ocrserve.judge.signs import Side, bare, facing
from ocrserve.judge.strips import Strips
from ocrserve.similarity import letters
from ocrserve.witness import Line

_BULLET = re.compile(r"[-+>△▲▽▼]")


class Gap(NamedTuple):
    written: Side
    printed: Side
    pieces: list[Token]
    """The model's loose signs."""
    neighbour: Match | None
    """If it comes next in both readings, on the same printed line."""

    @property
    def differs(self) -> bool:
        """In its loose signs."""
        return any(
            one.is_sure and not set(bare(one.loose)).issubset(bare(other.loose + other.beyond))
            for one, other in ((self.written, self.printed), (self.printed, self.written))
        )


class Gaps:
    def __init__(self, alignment: Alignment) -> None:
        self._alignment = alignment

    def around(self, match: Match) -> tuple[Gap, Gap]:
        before, after = (self._gap(*end) for end in _ends(match))
        return before, after

    def _gap(self, token: Token, word: Printed, way: int) -> Gap:
        passage, line = token.passage, word.line
        pieces, loose = _loose_pieces(token, way), loose_signs(word, way)
        at, to = token.index + way * (len(pieces) + 1), word.index + way * (len(loose) + 1)
        written = passage.pieces[at] if 0 <= at < len(passage.pieces) else None
        match = self._alignment.matches.get(written) if written else None
        printed = match.words[0 if way > 0 else -1] if match else None
        ends_the_line = not 0 <= to < len(line.words)
        adjoins = printed is not None and printed.line is line and printed.index == to
        is_plain = not (line.maths or (written and (written.maths or not match)))
        is_legible = all(line.scores[index] >= SURE for index in loose if line.scores)

        def side(signs: str, is_its_own: bool, beyond: str) -> Side:
            may_be_a_bullet = _BULLET.search(plain(signs)) and not passage.is_a_value
            is_placed = adjoins or (ends_the_line and not may_be_a_bullet)
            return Side(signs, is_plain and is_legible and is_placed and is_its_own, beyond)

        ours, theirs = "".join(piece.text for piece in pieces), text_of(line, loose)
        next_written = facing(written.text if written else self._next_cell(passage, way), way)
        if ends_the_line:
            next_printed = self._beyond_the_line(line, printed, way)
        else:
            next_printed = facing(line.words[to].text, way)
        return Gap(
            # The line reader often misses a sign that stands alone.
            side(ours, is_exact([word]) or bool(loose), next_written),
            side(theirs, adjoins or self._in_its_column(passage, word, loose), next_printed),
            pieces,
            match if adjoins and is_plain else None,
        )

    def _beyond_the_line(self, line: Line, following: Printed | None, way: int) -> str:
        """A sign may be printed far from its number, or wrap to the line above or below."""
        reach = grown(line.box, 0, LINE_GAP * height(line.box))
        signs = "".join(word.text for word in self._signs.level_with(reach))
        if following is None:
            return signs
        between = text_of(following.line, loose_signs(following, -way))
        return signs + between + facing(following.text, way)

    def _next_cell(self, passage: Passage, way: int) -> str:
        """Its `$` can touch the amount in this one. A dash that stands for no value cannot."""
        grid = self._alignment.grids.get(passage.block)
        return plain(grid.text_beside(passage, way)).strip("-") if grid else ""

    def _in_its_column(self, passage: Passage, word: Printed, loose: range) -> bool:
        """A dash that stands for an empty cell can be close enough to share the number's line."""
        grid = self._alignment.grids.get(passage.block)
        boxes = (word.line.words[index].box or word.box for index in loose)
        return not grid or all(grid.column_at(box) == grid.column_at(word.box) for box in boxes)

    @cached_property
    def _signs(self) -> Strips[Word]:
        """The loose ones that are no other number's, and no cell's whole text."""
        in_cells = set(self._alignment.lone_signs.values())
        return Strips(
            (line.box, word)
            for line in self._alignment.witness.lines
            if line not in in_cells and not any(map(str.isdecimal, line.text))
            for word in line.words
            if not letters(word.text)
        )


def has_loose_signs(match: Match) -> bool:
    return any(_loose_pieces(t, way) or loose_signs(w, way) for t, w, way in _ends(match))


def text_of(line: Line, span: range) -> str:
    return "".join(line.words[index].text for index in span)


def _ends(match: Match) -> list[tuple[Token, Printed, int]]:
    return [(match.tokens[0], match.words[0], -1), (match.tokens[-1], match.words[-1], 1)]


def _loose_pieces(token: Token, way: int) -> list[Token]:
    pieces, end = token.passage.pieces, token.index + way
    while 0 <= end < len(pieces) and not pieces[end].key:
        end += way
    return [pieces[at] for at in range(token.index + way, end, way)[::way]]
