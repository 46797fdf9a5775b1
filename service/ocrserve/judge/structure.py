"""Disputes the tables whose cells may not be as they are printed, once mending is done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, product

from ocrserve.boxes import holds, union
from ocrserve.document import Block, BlockType, Box, Doubt, DoubtKind, Origin
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.bare_cells import on_bare_paper
from ocrserve.judge.figures import in_rows_and_columns
from ocrserve.judge.gutters import cells_across_gutters
from ocrserve.judge.layout import ruled_texts
from ocrserve.judge.merged_rows import merged_cells
from ocrserve.judge.passages import Passage, key_of, visible_text
from ocrserve.judge.row_gaps import RowGaps
from ocrserve.judge.rows import printed_rows
from ocrserve.judge.ruled_off import cells_across_rules
from ocrserve.judge.straddling import Straddling
from ocrserve.judge.verdict import Finding, Verdict
from ocrserve.table import cells_of


def dispute_tables(
    alignment: Alignment, empty_tables: Sequence[Box], verdict: Verdict
) -> list[Block]:
    """For the mended reading, since print that was put back can land in the wrong cell too."""
    unwritten = [*empty_tables, *in_rows_and_columns(alignment)]
    blocks, loose = list(alignment.blocks), set(_loose_cells(alignment, unwritten))
    witness = alignment.witness
    ruled = cache(lambda: ruled_texts(witness.lines, witness.aspect, witness.rules))
    for index, block in enumerate(blocks):
        if block.source is Origin.MODEL:
            cells = dict.fromkeys(_wrong_cells(index, alignment, ruled))
            places = [(cell.text, alignment.grids[index].found[cell]) for cell in cells]
            places += _invented(index, alignment)
            verdict.errors += sum(len(text) for text, _ in places)
            blocks[index] = _disputed(block, places, verdict)
        # The witness's lines do not tell which cells wrap or span, or where loose ones belong.
        elif index in loose or not all(cell.text for cell in cells_of(block)):
            whole = visible_text([block]), union(block.boxes)
            blocks[index] = _disputed(block, [whole], verdict)
    return blocks


def _invented(table: int, alignment: Alignment) -> Iterator[tuple[str, Box]]:
    if table not in alignment.grids or table in alignment.broken_tables:
        return
    grid, doubts = alignment.grids[table], alignment.blocks[table].doubts
    disputed = {doubt.text for doubt in doubts if doubt.kind is DoubtKind.DISPUTED}
    unfound = (
        cell
        for cell in grid.cells
        if not (alignment.lines.get(cell) or cell.text in disputed)
        and cell.place.row_span == cell.place.column_span == 1
    )
    yield from ((cell.text, box) for cell, box in on_bare_paper(unfound, grid, alignment.witness))


def _loose_cells(alignment: Alignment, unwritten: Sequence[Box]) -> Iterator[int]:
    """The blocks in which the witness has put a table's print back as mere text."""

    def is_added(text: Passage) -> bool:
        return not text.cell and alignment.blocks[text.block].source is not Origin.MODEL

    for run in (list(run) for added, run in groupby(alignment.passages, is_added) if added):
        beside = [alignment.grids.get(at) for at in (run[0].block - 1, run[-1].block + 1)]
        for text in run:
            block = alignment.blocks[text.block]
            rows = printed_rows(alignment.lines_of([text])) if block.type is BlockType.TEXT else ()
            is_a_row = any(grid and grid.could_hold(row) for grid, row in product(beside, rows))
            if is_a_row or any(holds(table, union(block.boxes)) for table in unwritten):
                yield text.block


def _disputed(block: Block, places: Sequence[tuple[str, Box]], verdict: Verdict) -> Block:
    if not places:
        return block
    verdict.findings.add(Finding.DISPUTED)
    verdict.failed += [union([box, *block.boxes]) for _, box in places]
    doubts = (Doubt(text, "", box, DoubtKind.DISPUTED) for text, box in places)
    return replace(block, doubts=(*block.doubts, *doubts))


def _wrong_cells(
    table: int, alignment: Alignment, ruled: Callable[[], set[str]]
) -> Iterator[Passage]:
    """Those whose print lies, wholly or in part, in another row or column."""
    if (grid := alignment.grids.get(table)) is None:
        return
    if table not in alignment.broken_tables:
        words = {cell: alignment.cell_words[cell] for cell in grid.found}
        yield from (
            # One ruled cell may hold a list, such as of telephone numbers.
            *(cell for cell in merged_cells(words) if key_of(cell.tokens) not in ruled()),
            *cells_across_gutters(words),
            *cells_across_rules(words, alignment.witness),
            *RowGaps(words, alignment.witness).cells(),
            *Straddling(grid, words).cells(),
        )
    elif all(doubt.kind is not DoubtKind.DISPUTED for doubt in alignment.blocks[table].doubts):
        yield from grid.misplaced
