"""Disputes the tables whose cells may not be as they are printed, once mending is done."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ocrserve.boxes import union
from ocrserve.document import Block, Doubt, DoubtKind, Origin
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.merged_rows import merged_cells
from ocrserve.judge.passages import Passage, visible_text
from ocrserve.judge.straddling import Straddling
from ocrserve.judge.verdict import Finding, Verdict
from ocrserve.table import cells_of


def dispute_tables(alignment: Alignment, verdict: Verdict) -> list[Block]:
    """For the mended reading, since print that was put back can land in the wrong cell too."""
    doubts = defaultdict(list)
    for index, block in enumerate(alignment.blocks):
        if block.source is not Origin.MODEL:
            # Its lines do not tell which cells wrap or span, and it may lie sideways.
            is_ragged = not all(cell.text for cell in cells_of(block))
            places = [(visible_text([block]), union(block.boxes))] if is_ragged else []
        else:
            cells = dict.fromkeys(_wrong_cells(index, alignment))
            places = [(cell.text, alignment.grids[index].found[cell]) for cell in cells]
            verdict.errors += sum(len(cell.text) for cell in cells)
        for text, box in places:
            doubts[index].append(Doubt(text, "", box, DoubtKind.DISPUTED))
            verdict.findings.add(Finding.DISPUTED)
            verdict.failed.append(union([box, *block.boxes]))
    return [
        replace(block, doubts=(*block.doubts, *doubts[index])) if index in doubts else block
        for index, block in enumerate(alignment.blocks)
    ]


def _wrong_cells(table: int, alignment: Alignment) -> Iterator[Passage]:
    """Those whose print lies, wholly or in part, in another row or column."""
    if (grid := alignment.grids.get(table)) is None:
        return
    if table not in alignment.broken_tables:
        words = {cell: alignment.cell_words[cell] for cell in grid.found}
        yield from (*merged_cells(words), *Straddling(grid, words).cells())
    elif all(doubt.kind is not DoubtKind.DISPUTED for doubt in alignment.blocks[table].doubts):
        yield from grid.misplaced
