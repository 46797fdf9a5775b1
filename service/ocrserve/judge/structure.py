"""Disputes the cells that are not where they are printed, and that mending did not cure."""

from collections import defaultdict
from dataclasses import replace

from ocrserve.boxes import union
from ocrserve.document import Block, Doubt, DoubtKind, Origin
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.verdict import Finding, Verdict


def dispute_cells(alignment: Alignment, verdict: Verdict) -> list[Block]:
    """For the mended reading, since print that was put back can land in the wrong cell too."""
    blocks = list(alignment.blocks)
    disputed = {
        index
        for index in alignment.broken_tables
        if any(doubt.kind is DoubtKind.DISPUTED for doubt in blocks[index].doubts)
    }
    doubts = defaultdict(list)
    for cell, box in alignment.wrong_cells.items():
        # The witness's own table cannot be held against it, and may lie sideways.
        if cell.block not in disputed and blocks[cell.block].source is Origin.MODEL:
            doubts[cell.block].append(Doubt(cell.text, "", box, DoubtKind.DISPUTED))
            verdict.findings.add(Finding.DISPUTED)
            verdict.failed.append(union([box, *cell.boxes]))
            verdict.errors += len(cell.text)
    for index, own in doubts.items():
        blocks[index] = replace(blocks[index], doubts=(*blocks[index].doubts, *own))
    return blocks
