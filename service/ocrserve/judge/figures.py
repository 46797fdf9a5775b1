"""Tells a figure's labels from text or a table that the model took for a picture."""

from collections.abc import Iterator

from ocrserve.boxes import area, holds
from ocrserve.document import BlockType, Box, Origin
from ocrserve.judge import kinds
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.layout import blocks_from, ruled_texts
from ocrserve.judge.layout.pieces import MIN_ENTRIES
from ocrserve.judge.passages import visible_text
from ocrserve.judge.regions import with_margin
from ocrserve.judge.rows import printed_rows
from ocrserve.table import cells_of
from ocrserve.witness import Line, Witness

TEXT_COVER = 0.25
"""Lines that cover this share of a figure are text, not a drawing's labels."""
TABLE_COVER = TEXT_COVER / 2
"""The same for lines in rows and columns, which leave more of their box empty."""
MOSTLY_PRINT = 2 / 3
"""Of a figure's ink. With so little drawn, even sparse rows and columns are a table's."""


def outside_figures(alignment: Alignment) -> list[Line]:
    """A figure's labels are no omission, unless the model has called text a picture."""
    lost, witness = alignment.lost_lines, alignment.witness
    written = sum(len(passage.text) for passage in alignment.passages)
    for box in _figures(alignment):
        wider = with_margin(box, witness)
        # Labels stick out of a figure's box, but a sentence beside it is no label.
        inside = [o for o in lost if holds(box if kinds.is_prose(o) else wider, o.box)]
        is_the_page = _length(inside) > written and (
            _length(_without_ticks(box, inside, witness)) > written
        )
        if not is_the_page and not _is_text(box, inside, witness):
            labels = set(inside)
            lost = [line for line in lost if line not in labels]
    return lost


def in_rows_and_columns(alignment: Alignment) -> Iterator[Box]:
    """The figures whose print came back, and stands side by side as a table's does."""
    added = (p for p in alignment.passages if alignment.blocks[p.block].source is not Origin.MODEL)
    lines = alignment.lines_of(added)
    for box in _figures(alignment):
        rows = printed_rows(line for line in lines if holds(box, line.box))
        split = [row for row in rows if len(row) > 1 and not all(map(kinds.is_prose, row))]
        if len(split) >= MIN_ENTRIES:
            yield box


def _figures(alignment: Alignment) -> list[Box]:
    return [box for b in alignment.blocks if b.type is BlockType.FIGURE for box in b.boxes]


def _length(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _without_ticks(figure: Box, lines: list[Line], witness: Witness) -> list[Line]:
    """Only words count in a figure that has more curves than print. Rules may be a table's."""
    boxes = [line.box for line in lines]
    known = [*boxes, *witness.rules]
    curves = witness.ink.count([figure, *known]) - witness.ink.count(known)
    return list(filter(kinds.has_plain_word, lines)) if curves > witness.ink.count(boxes) else lines


def _is_text(figure: Box, lines: list[Line], witness: Witness) -> bool:
    """A logo's lettering fills its box too, but is neither a sentence nor typed."""
    may_be_a_table = (
        _cover(lines) > TABLE_COVER * area(figure)
        or witness.ink.count(o.box for o in lines) > MOSTLY_PRINT * witness.ink.count([figure])
        or ruled_texts(lines, witness.aspect, witness.rules)
    )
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
