"""A page's text as words, each with the box that the witness gave it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Indel

from ocrserve import boxes
from ocrserve.document import Block, Box, Page
from ocrserve.render.maths import searchable_maths
from ocrserve.render.text import block_text
from ocrserve.similarity import WORD, letters


class PdfToken(NamedTuple):
    text: str
    box: Box | None = None
    spaced: bool = True
    """A space follows it."""


@dataclass(frozen=True)
class PdfPassage:
    """A block, or the blocks that share their boxes."""

    tokens: tuple[PdfToken, ...]
    boxes: tuple[Box, ...]
    """Empty if nothing is known of its place."""
    prose: str
    """Its text without maths, which no two readers spell alike."""


def passages(page: Page) -> list[PdfPassage]:
    """All the page's text, headers and footers too."""
    grouped: dict[tuple[Box, ...], list[Block]] = {}
    for block in page.blocks:
        placed = [word.box for word in block.words if word.box]
        where = block.boxes or ((boxes.union(placed),) if placed else ())
        grouped.setdefault(where, []).append(block)
    return [
        PdfPassage(tokens, where, " ".join(block_text(block, lambda _: " ") for block in blocks))
        for where, blocks in grouped.items()
        if (tokens := tuple(token for block in blocks for token in _tokens(block)))
    ]


def _tokens(block: Block) -> list[PdfToken]:
    """The text to be found differs from the block's words in its list marker and its maths."""
    text = f"{block_text(block, searchable_maths)} "
    tokens = [PdfToken(m[0], None, text[m.end()].isspace()) for m in WORD.finditer(text)]
    ours, theirs = _keys([t.text for t in tokens]), _keys([word.text for word in block.words])
    for start, other, count in Indel.opcodes(ours, theirs).as_matching_blocks():
        for offset in range(count):
            box = block.words[other + offset].box
            tokens[start + offset] = tokens[start + offset]._replace(box=box)
    return tokens


def _keys(words: Sequence[str]) -> list[str]:
    return [letters(word) or word for word in words]
