"""Finds text that the page has no ink for. Models write it into the bare parts of sparse pages."""

import re
from collections.abc import Sequence

from ocrserve.document import Block, Box
from ocrserve.ingest import InkMap
from ocrserve.pipeline.judge import TextLayer, letters, visible_text

LETTERS_PER_CELL = 3
"""More than the smallest legible print puts in a cell of the ink map."""
LETTERS_PER_BOXED_CELL = 8
"""A box may cover only part of its text, so it is doubted only if it is nearly bare."""
BOX_MARGIN = 0.015
"""How far a box may miss, as a share of the image that the model saw."""

_LATEX_COMMAND = re.compile(r"\\[a-zA-Z]+")


def without_inkless(
    blocks: Sequence[Block], ink: InkMap, seen: Box, layer: TextLayer
) -> list[Block]:
    """All but the blocks on bare paper. If they could be real text in the wrong box, they stay."""
    across, down = BOX_MARGIN * (seen[2] - seen[0]), BOX_MARGIN * (seen[3] - seen[1])

    def ink_under(*some: Block) -> int:
        return ink.count(
            (left - across, top - down, right + across, bottom + down)
            for block in some
            for left, top, right, bottom in block.boxes
        )

    founded: list[Block] = []
    inkless: list[Block] = []
    for block in blocks:
        bare = block.boxes and _symbols([block]) > LETTERS_PER_BOXED_CELL * ink_under(block)
        doubted = bare and letters(visible_text([block])) not in layer.letters
        (inkless if doubted else founded).append(block)
    unclaimed = ink.count([seen]) - ink_under(*founded)
    return founded if _symbols(inkless) > unclaimed else list(blocks)


def exceeds_the_ink(blocks: Sequence[Block], ink: InkMap, seen: Box) -> bool:
    """This needs no boxes."""
    return _symbols(blocks) > LETTERS_PER_CELL * ink.count([seen])


def _symbols(blocks: Sequence[Block]) -> int:
    return len(letters(_LATEX_COMMAND.sub("x", visible_text(blocks))))
