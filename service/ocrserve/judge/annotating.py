"""Gives blocks what the witness knows of them: word boxes, cell boxes, links and type size."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from ocrserve.boxes import holds, union
from ocrserve.document import Block, BlockType, Box, Cell, Doubt, Link, Word
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.layout import type_size
from ocrserve.judge.passages import Passage, Printed, Token, box_of
from ocrserve.similarity import letters

STEPS = 10_000
"""To which the edges of boxes are rounded."""
_HEADINGS = (BlockType.TITLE, BlockType.HEADING)

Boxed = TypeVar("Boxed", Cell, Doubt, Link)


def annotate(
    blocks: Sequence[Block], alignment: Alignment, links: Sequence[Link], words: bool
) -> list[Block]:
    """The `blocks` have the aligned ones' text.

    Without `words`, they stay only where they tell which occurrence of a text is a link.
    """
    places, blocks = _places(alignment), list(blocks)
    for index, group in groupby(alignment.passages, key=lambda passage: passage.block):
        block, passages = blocks[index], list(group)
        if block.type is BlockType.FORMULA:
            continue
        linked = tuple(link for each in passages for link in _links(each, places, links))
        skipped, worded = len(block.marker or ""), passages if words or linked else ()
        pieces = [piece for each in worded for piece in each.pieces if piece.start >= skipped]
        heading = alignment.lines.get(passages[0], []) if block.type in _HEADINGS else []
        blocks[index] = replace(
            block,
            words=tuple(Word(piece.text, places.get(piece)) for piece in pieces),
            cells=tuple(replace(p.cell, box=_around(p, places)) for p in passages if p.cell),
            links=linked,
            type_size=type_size(heading, alignment.witness.aspect) if heading else None,
        )
    return with_boxes(blocks)


def _places(alignment: Alignment) -> dict[Token, Box]:
    """A word that was misread, or a formula, still lies where the witness has its print."""
    places: dict[Token, Box] = {}
    signs: dict[Token, Printed] = {}
    for tokens, words in ((pair.tokens, pair.words) for pair in alignment.pairs() if pair.words):
        if len(tokens) == 1:
            places[tokens[0]], signs[tokens[0]] = words[0].box, words[-1]
            if len(words) > 1:  # A word that is broken at a line's end lies on its first half.
                places[tokens[0]] = box_of(word for word in words if word.line is words[0].line)
        elif len(tokens) == len(words):
            places |= {token: word.box for token, word in zip(tokens, words, strict=True)}
    for token, word in signs.items():
        if len(token.passage.pieces) > len(token.passage.tokens):
            _place_signs(token, word, places)
    return places


def _place_signs(token: Token, word: Printed, places: dict[Token, Box]) -> None:
    """Signs that stand apart are not aligned, but both readers have them beside the same word."""
    pieces, printed = token.passage.pieces, word.line.words
    for step in (1, -1):
        ours, theirs = token.index + step, word.index + step
        while 0 <= ours < len(pieces) and 0 <= theirs < len(printed):
            if pieces[ours].key or letters(printed[theirs].text):
                break
            places.setdefault(pieces[ours], printed[theirs].box or word.box)
            ours, theirs = ours + step, theirs + step


def _around(passage: Passage, places: dict[Token, Box]) -> Box | None:
    boxes = [places[piece] for piece in passage.pieces if piece in places]
    return union(boxes) if boxes else None


def _links(passage: Passage, places: dict[Token, Box], links: Sequence[Link]) -> list[Link]:
    found = []
    for link in links:
        under = [p for p in passage.pieces if p in places and holds(link.box, places[p])]
        if under:
            found.append(replace(link, text=passage.text[under[0].start : under[-1].end]))
    return found


def _rounded(edge: float) -> float:
    return round(edge * STEPS) / STEPS if 0 < edge < 1 else float(edge >= 1)


def with_boxes(
    blocks: Iterable[Block], move: Callable[[Box], Box] = lambda box: box
) -> list[Block]:
    """The blocks with every box moved, and rounded: long fractions triple what is stored."""

    def moved(box: Box) -> Box:
        left, top, right, bottom = move(box)
        return _rounded(left), _rounded(top), _rounded(right), _rounded(bottom)

    def each(items: tuple[Boxed, ...]) -> tuple[Boxed, ...]:
        return tuple(replace(item, box=moved(item.box)) if item.box else item for item in items)

    return [
        replace(
            block,
            boxes=tuple(map(moved, block.boxes)),
            words=tuple(Word(word.text, word.box and moved(word.box)) for word in block.words),
            cells=each(block.cells),
            doubts=each(block.doubts),
            links=each(block.links),
        )
        for block in blocks
    ]
