"""What the faults in text and in tables share."""

import random
import re
from collections.abc import Callable
from dataclasses import replace

from benchmarks.trust_data.pages import KnownPage
from ocrserve.document import Block

Planted = list[Block] | None
NUMBER = re.compile(r"\d[\d,.]*\d|\d")


def pick_block(page: KnownPage, rng: random.Random, fits: Callable[[Block], object]) -> int | None:
    indices = [index for index, block in enumerate(page.blocks) if fits(block)]
    return rng.choice(indices) if indices else None


def with_blocks(page: KnownPage, index: int, *blocks: Block) -> list[Block]:
    return [*page.blocks[:index], *blocks, *page.blocks[index + 1 :]]


def without_last(block: Block, parts: int) -> Block:
    """A model that stops early draws its box round what it wrote."""
    left, top, right, bottom = block.boxes[0]
    return replace(block, boxes=((left, top, right, bottom - (bottom - top) / parts),))
