"""Both readers' texts, cut into the units that are aligned: tokens and printed words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from ocrserve.boxes import union
from ocrserve.document import Block, BlockType, Box, Cell, Origin
from ocrserve.judge.layout import join_lines
from ocrserve.similarity import WORD, is_value, letters
from ocrserve.table import cells_of
from ocrserve.witness import Line, part_of

SURE = 0.9
"""The line reader's score from which its word may replace or dispute the model's."""

_MATHS = re.compile(r"(?<!\\)\\\((?:[^\\]|\\[^()])*+\\\)")
_COMMAND = re.compile(r"\\(?:begin|end)\{[a-z*]+\}|\\([a-zA-Z]+)")
_MARK = re.compile(r"\\\( ?(\{\})?[\^_](\\text|[-\w\s{},*†‡()\[\]])+\\\)")
"""A superscript or subscript by itself."""
_QUANTITY = re.compile(
    r"\\\((?:[-+ ]|\\\$)*\d(?:[-\d., ]|\\%)*(?:\\(?:mathrm|text)\{[a-zA-Z/~ ]+\} ?)?\\\)"
)
"""Models write plain numbers as maths too, such as percentages. Those are judged as text."""
_NO_LETTERS = "?"
"""The key of a formula that has only signs. It matches nothing."""


@dataclass(eq=False)
class Passage:
    """A block's text, or one cell's."""

    block: int
    cell: Cell | None
    text: str
    boxes: tuple[Box, ...]
    pieces: list["Token"] = field(default_factory=list)
    """All of the text."""
    tokens: list["Token"] = field(default_factory=list)
    """The pieces that are aligned: those with a letter or a digit, and formulas."""

    @property
    def place(self) -> Cell:
        """The cell of a passage that is known to be one."""
        assert self.cell is not None
        return self.cell

    @cached_property
    def has_formula(self) -> bool:
        return any(token.is_formula for token in self.tokens)

    @cached_property
    def is_a_value(self) -> bool:
        """A cell that is mostly digits."""
        return self.cell is not None and is_value(key_of(self.tokens))


@dataclass(eq=False, slots=True)
class Token:
    """A word or a formula of the model's, from `start` to `end` in its passage."""

    passage: Passage
    start: int
    end: int
    key: str
    maths: bool = False
    index: int = 0
    """Among its passage's pieces."""
    offset: int = 0
    """Where its key starts among the keys of the whole reading."""

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    @property
    def is_formula(self) -> bool:
        """A footnote's mark is written as maths too, but no loose symbols are printed round it."""
        return self.maths and not _MARK.fullmatch(self.text)


@dataclass(eq=False, slots=True)
class Printed:
    """A word of the witness."""

    line: Line
    index: int
    key: str
    box: Box

    @property
    def text(self) -> str:
        return self.line.words[self.index].text

    @property
    def is_bracketed(self) -> bool:
        """Such a number may be the error of the one before it, and share its cell."""
        return self.text.startswith(("(", "["))


@dataclass(eq=False, slots=True)
class Match:
    """The same letters in both readings. Usually one token and one word."""

    tokens: list[Token]
    words: list[Printed]


def visible_text(blocks: Iterable[Block]) -> str:
    return " ".join(
        " ".join(cell.text for cell in cells_of(block)) or block.content for block in blocks
    ).strip()


def passages_of(blocks: Sequence[Block]) -> list[Passage]:
    """A list item's number is part of its passage, as it is part of the print."""
    passages = []
    for index, block in enumerate(blocks):
        if block.type is BlockType.TABLE:
            passages += [Passage(index, cell, cell.text, block.boxes) for cell in cells_of(block)]
        elif block.type is not BlockType.FIGURE:
            text = f"{block.marker} {block.content}" if block.marker else block.content
            passages.append(Passage(index, None, text, block.boxes))
    offset = 0
    for passage in passages:
        passage.pieces = list(_pieces(passage, blocks[passage.block].type is BlockType.FORMULA))
        for index, piece in enumerate(passage.pieces):
            piece.index = index
        passage.tokens = [piece for piece in passage.pieces if piece.key]
        for token in passage.tokens:
            token.offset, offset = offset, offset + len(token.key)
    return passages


def _pieces(passage: Passage, is_formula: bool) -> Iterator[Token]:
    text, start = passage.text, 0
    formulas = [(0, len(text))] if is_formula else [m.span() for m in _MATHS.finditer(text)]
    for opening, closing in [*formulas, (len(text), len(text))]:
        for word in WORD.finditer(text, start, opening):
            yield Token(passage, *word.span(), letters(word[0]))
        if closing > opening:
            key = letters(_COMMAND.sub(_as_printed, text[opening:closing]))
            maths = not _QUANTITY.fullmatch(text, opening, closing)
            yield Token(passage, opening, closing, key or _NO_LETTERS, maths)
        start = closing


def _as_printed(command: re.Match[str]) -> str:
    with suppress(KeyError):
        return unicodedata.lookup(f"GREEK SMALL LETTER {command[1]}")
    return ""


def printed_words(line: Line) -> list[Printed]:
    """The words that have a letter or a digit."""
    return [
        Printed(line, index, key, word.box or line.box)
        for index, word in enumerate(line.words)
        if (key := letters(word.text))
    ]


def is_sure(word: Printed) -> bool:
    return not word.line.scores or word.line.scores[word.index] >= SURE


def is_exact(words: Iterable[Printed]) -> bool:
    return all(word.line.source is Origin.TEXT_LAYER for word in words)


def key_of(words: Iterable[Token | Printed]) -> str:
    return "".join([word.key for word in words])


def extent(tokens: Sequence[Token]) -> tuple[int, int]:
    """From where to where these neighbours lie among the reading's keys."""
    return (tokens[0].offset, tokens[-1].offset + len(tokens[-1].key)) if tokens else (0, 0)


def box_of(words: Iterable[Printed]) -> Box:
    return union([word.box for word in words])


def by_line(words: Iterable[Printed]) -> Iterator[list[Printed]]:
    return (list(run) for _, run in groupby(words, key=lambda word: word.line))


def loose_signs(word: Printed, way: int) -> range:
    """The indices of the words without letters that follow it, or with `way` -1 precede it."""
    words, end = word.line.words, word.index + way
    while 0 <= end < len(words) and not letters(words[end].text):
        end += way
    return range(word.index + way, end, way)[::way]


def with_signs(words: Sequence[Printed]) -> range:
    """The indices of these words of one line, and of the signs that follow or open it."""
    first, last = (end(words, key=lambda word: word.index) for end in (min, max))
    opens = len(loose_signs(first, -1)) == first.index
    return range(0 if opens else first.index, last.index + 1 + len(loose_signs(last, 1)))


def printed_text(words: Sequence[Printed]) -> str:
    return join_lines([part_of(run[0].line, with_signs(run)) for run in by_line(words)])
