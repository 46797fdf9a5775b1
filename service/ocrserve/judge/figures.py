"""Tells a figure's labels from text or a table that the model took for a picture."""

from ocrserve.boxes import area, holds
from ocrserve.document import BlockType, Box, Origin
from ocrserve.judge import kinds
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.layout import blocks_from, ruled_texts
from ocrserve.judge.passages import visible_text
from ocrserve.judge.regions import with_margin
from ocrserve.table import cells_of
from ocrserve.witness import Line, Witness

TEXT_COVER = 0.25
"""Lines that cover this share of a figure are text, not a drawing's labels."""
TABLE_COVER = TEXT_COVER / 2
"""The same for lines in rows and columns, which leave more of their box empty."""


def outside_figures(alignment: Alignment) -> list[Line]:
    """A figure's labels are no omission, unless the model has called text a picture."""
    lost = alignment.lost_lines
    written = sum(len(passage.text) for passage in alignment.passages)
    for block in alignment.blocks:
        for box in block.boxes if block.type is BlockType.FIGURE else ():
            wider = with_margin(box, alignment.witness)
            # Labels stick out of a figure's box, but a sentence beside it is no label.
            inside = [o for o in lost if holds(box if kinds.is_prose(o) else wider, o.box)]
            is_the_page = sum(len(line.text) for line in inside) > written
            if not is_the_page and not _is_text(box, inside, alignment.witness):
                labels = set(inside)
                lost = [line for line in lost if line not in labels]
    return lost


def _is_text(figure: Box, lines: list[Line], witness: Witness) -> bool:
    """A logo's lettering fills its box too, but is neither a sentence nor typed."""
    is_dense = _cover(lines) > TABLE_COVER * area(figure)
    may_be_a_table = is_dense or ruled_texts(lines, witness.aspect, witness.rules)
    if may_be_a_table and _make_a_table(lines, witness):
        return True
    if not any(map(kinds.is_prose, lines)):
        lines = [line for line in lines if line.source is Origin.TEXT_LAYER]
    return _cover(lines) > TEXT_COVER * area(figure)


def _cover(lines: list[Line]) -> float:
    return sum(area(line.box) for line in lines)


def _make_a_table(lines: list[Line], witness: Witness) -> bool:
    """A chart's ticks lie in rows and columns too, but leave most of their crossings empty."""
    blocks = blocks_from(lines, witness.aspect, margins={}, rules=witness.rules)
    cells = [cell for block in blocks for cell in cells_of(block)]
    is_filled = 2 * sum(bool(cell.text) for cell in cells) > len(cells)
    return is_filled and 2 * len(visible_text(filter(cells_of, blocks))) > len(visible_text(blocks))
