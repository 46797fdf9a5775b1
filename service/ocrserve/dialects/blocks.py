"""What every parser needs to build blocks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ocrserve.dialects.base import Parsed
from ocrserve.document import Block, BlockType, Box
from ocrserve.options import Mode

MAX_HEADING_LEVEL = 6
_BOX_DECIMALS = 4
_ITEM = re.compile(r"(?P<dash>-)[ \t]+|·[ \t]+|[•◦▪●■‣][ \t]*|(?P<marker>[0-9]{1,3}[.)])[ \t]+")
_NUMBER = re.compile(r"(?:\\?[$€£¥₹]|\\\(|[A-Z]{3} (?=[0-9.,]+[.,][0-9]{2}\b))?+ ?[.,]?\d")


class Found(NamedTuple):
    """A block, and where it stands in the raw output."""

    block: Block
    start: int
    end: int


def scale_boxes(numbers: Sequence[float], grid: int) -> tuple[Box, ...]:
    """Boxes on the page from corners on a model's grid, four numbers each."""
    values = [round(min(max(number / grid, 0.0), 1.0), _BOX_DECIMALS) for number in numbers]
    corners = zip(*[iter(values)] * 4, strict=False)
    boxes = ((min(a, c), min(b, d), max(a, c), max(b, d)) for a, b, c, d in corners)
    return tuple(box for box in boxes if box[:2] != box[2:])


def split_item(line: str) -> tuple[str | None, str] | None:
    """A list item's number, if it has one, and its text; None if the line is not an item.

    `+`, `*`, and `-` before a number may be printed signs, so they are not taken for bullets.
    """
    match = _ITEM.match(line)
    if match is None or match.end() == len(line):
        return None
    if match["dash"] and _NUMBER.match(line, match.end()):
        return None
    return match["marker"], line[match.end() :]


def collect(found: Iterable[Found], mode: Mode) -> Parsed:
    """The blocks that hold something. Only layout mode has boxes, and so bare figures."""
    if mode is not Mode.LAYOUT:
        found = (item._replace(block=replace(item.block, boxes=())) for item in found)
    kept: list[Found] = []
    empty_tables: list[Box] = []
    for item in found:
        if item.block.content or (item.block.type is BlockType.FIGURE and item.block.boxes):
            kept.append(item)
        elif item.block.type is BlockType.TABLE:
            empty_tables += item.block.boxes
    blocks, spans = tuple(item.block for item in kept), tuple(item[1:] for item in kept)
    return Parsed(blocks, spans, tuple(empty_tables))
