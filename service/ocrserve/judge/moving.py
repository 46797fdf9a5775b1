"""Moves the cells that the model wrote in another row or column than they are printed in."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

from ocrserve.document import Block, Doubt, DoubtKind
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.editing import with_rows
from ocrserve.judge.housing import Move
from ocrserve.judge.passages import Passage, box_of, is_exact, key_of
from ocrserve.judge.verdict import Finding, Verdict


def with_cells_moved(alignment: Alignment, verdict: Verdict) -> Alignment:
    """A cell moves whole, and is judged in its new place. A table that is still broken stays."""
    tables = groupby(alignment.passages, key=lambda passage: passage.block)
    moved = {
        index: _moved(alignment.blocks[index], list(cells), alignment.moves[index])
        for index, cells in tables
        if index in alignment.moves
    }
    if not moved:
        return alignment
    trial = _with_blocks(alignment, moved)
    cured = {index: table for index, table in moved.items() if index not in trial.broken_tables}
    if not cured:
        return alignment
    verdict.findings.add(Finding.CORRECTED)
    verdict.errors += sum(len(key_of(cell.tokens)) for at in cured for cell in alignment.moves[at])
    return trial if len(cured) == len(moved) else _with_blocks(alignment, cured)


def _with_blocks(alignment: Alignment, new: Mapping[int, Block]) -> Alignment:
    blocks = [new.get(index, block) for index, block in enumerate(alignment.blocks)]
    return Alignment(blocks, alignment.witness)


def _moved(table: Block, cells: list[Passage], moves: Mapping[Passage, Move]) -> Block:
    """No text is lost: what a chain of moves pushes out goes to the cell where the chain began."""
    texts = {move.home: cell.text for cell, move in moves.items()}
    for start in moves.keys() - {move.home for move in moves.values()}:
        end = start
        while end in moves:
            end = moves[end].home
        # The line reader may have missed one of two equal values, but the PDF's text has not.
        is_doubled = end.text == texts[end] and is_exact(moves[start].words)
        texts[start] = "" if is_doubled else end.text
    doubts = [
        Doubt(texts[cell], cell.text, box_of(move.words), DoubtKind.CORRECTED)
        for source, move in moves.items()
        for cell in ([move.home] if move.home not in moves else []) + [source]
    ]
    kept = (cell for cell in cells if texts.get(cell, cell.text) or cell.place.row_span > 1)
    emptied = {cell.place.row for cell in moves} - {cell.place.row for cell in kept}
    return with_rows(replace(table, doubts=(*table.doubts, *doubts)), texts, cells, [], emptied)
