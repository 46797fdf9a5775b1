"""Applies the rulings on one alignment to the model's blocks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ocrserve.boxes import union
from ocrserve.document import Block, BlockType, Doubt, Origin
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.editing import edited, with_rows, with_text
from ocrserve.judge.layout import blocks_from, join_lines
from ocrserve.judge.passages import Passage, box_of, key_of, printed_text
from ocrserve.judge.rulings import Arbiter, Case, Ruling, is_exact, whole_lines
from ocrserve.judge.verdict import Finding, Verdict
from ocrserve.table import cells_of, column_count
from ocrserve.witness import Line

FEW_WORDS, FEW_WORDS_SHARE = 3, 0.05
"""More words than both of these, on which neither reader is certain, make a page disputed."""


class Mender:
    def __init__(self, alignment: Alignment, arbiter: Arbiter, verdict: Verdict) -> None:
        self._alignment, self._arbiter, self._verdict = alignment, arbiter, verdict
        self._uncertain_words = 0
        self._doubts: list[Doubt] = []
        self.replaced = 0
        """Letters of the passages that were unlike the PDF's own text."""
        self.invented = False

    def mend(self) -> list[list[Block]]:
        """For each of the model's blocks, what takes its place."""
        cases: dict[Passage, list[Case]] = defaultdict(list)
        for case in self._arbiter.cases():
            cases[case.difference.passage].append(case)
        mended = [[block] for block in self._alignment.blocks]
        for index, group in groupby(self._alignment.passages, key=lambda passage: passage.block):
            block, passages = self._alignment.blocks[index], list(group)
            if block.type is BlockType.TABLE:
                mended[index] = [self._mend_table(block, passages, cases)]
            else:
                mended[index] = self._mend_text(block, passages[0], cases[passages[0]])
            self._hand_over_doubts(mended[: index + 1])
        self._hand_over_doubts(mended)
        words = sum(len(passage.tokens) for passage in self._alignment.passages)
        if self._uncertain_words > max(FEW_WORDS, FEW_WORDS_SHARE * words):
            self._verdict.findings.add(Finding.DISPUTED)
        return mended

    def _hand_over_doubts(self, mended: list[list[Block]]) -> None:
        """The doubts of a block that was removed go to its neighbour."""
        if self._doubts and (last := next(filter(None, reversed(mended)), None)):
            last[0] = replace(last[0], doubts=(*last[0].doubts, *self._doubts))
            self._doubts = []

    def _mend_text(self, block: Block, passage: Passage, cases: list[Case]) -> list[Block]:
        if self._arbiter.is_unlike(passage):
            return self._replace_text(block, passage)
        text = self._settle(passage, cases)
        if text == passage.text:
            return [block]
        self.invented |= not text
        return [with_text(block, text)] if text else []

    def _replace_text(self, block: Block, passage: Passage) -> list[Block]:
        lines = self._alignment.lines[passage]
        own = set(map(id, lines))
        lines = [line for line in self._alignment.witness.lines if id(line) in own]
        box, exact = union(line.box for line in lines), lines[0].source is Origin.TEXT_LAYER
        self._verdict.failed.append(union([box, *block.boxes]))
        self._verdict.errors += len(key_of(passage.tokens))
        self._verdict.findings.add(Finding.CORRECTED if exact else Finding.DISPUTED)
        self.replaced += len(key_of(passage.tokens)) if exact else 0
        self._doubts.append(Doubt(join_lines(lines), passage.text, box))
        blocks = blocks_from(lines, self._alignment.witness.aspect)
        if len(blocks) == 1 and BlockType.TEXT in (blocks[0].type,):
            return [replace(blocks[0], type=block.type, level=block.level)]
        return blocks

    def _settle(self, passage: Passage, cases: list[Case]) -> str:
        taken = []
        for case in cases:
            difference, ruling = case.difference, case.ruling
            if ruling is Ruling.KEEP:
                continue
            tokens, words = difference.tokens, difference.words
            ours = passage.text[tokens[0].start : tokens[-1].end] if tokens else ""
            theirs = printed_text(words) if words else ""
            box = box_of(words) if words else union(passage.boxes) if passage.boxes else None
            self._verdict.errors += max(len(key_of(tokens)), len(key_of(words)))
            if ruling in (Ruling.MEND, Ruling.OVERRULE):
                taken.append(difference)
                self._doubts.append(Doubt(theirs, ours, box))
                self._verdict.findings.add(self._kind_of_mend(difference))
            else:
                self._doubts.append(Doubt(ours, theirs, box))
            if ruling in (Ruling.DISPUTE, Ruling.OVERRULE):
                self._verdict.findings.add(Finding.DISPUTED)
            elif tokens and (ruling is Ruling.DOUBT or not is_exact(words)):
                self._uncertain_words += 0 if self._is_moved(difference) else len(tokens)
        return edited(passage, taken, self._alignment) if taken else passage.text

    def _is_moved(self, difference: Difference) -> bool:
        return not self._alignment.moved.isdisjoint([*difference.tokens, *difference.words])

    def _kind_of_mend(self, difference: Difference) -> Finding:
        lost = not difference.tokens or (
            whole_lines(difference.words) and (len(difference.words) > 2 * len(difference.tokens))
        )
        return Finding.RECOVERED if lost and not self._is_moved(difference) else Finding.CORRECTED

    def _mend_table(
        self, block: Block, cells: list[Passage], cases: dict[Passage, list[Case]]
    ) -> Block:
        index = cells[0].block
        if index in self._alignment.broken_tables:
            return self._replace_table(block, cells)
        removed = self._doubled_rows(cells)
        kept = [cell for cell in cells if cell.cell and cell.cell.row not in removed]
        texts = {cell: self._settle(cell, cases[cell]) for cell in kept if cell in cases}
        added = []
        for lost in self._alignment.lost_rows:
            lines = [line for own in lost.lines.values() for line in own]
            if lost.block == index and self._can_add(lines):
                added.append(lost)
                box = union(line.box for line in lines)
                self._doubts.append(Doubt(join_lines(lines), "", box))
                self._verdict.errors += sum(len(line.text) for line in lines)
                self._verdict.findings.add(Finding.RECOVERED)
        if not (added or removed) and all(cell.text == text for cell, text in texts.items()):
            return block
        return with_rows(block, texts, cells, added, removed)

    def _can_add(self, lines: Sequence[Line]) -> bool:
        """A row that the witness cannot vouch for in full is reported instead."""
        if all(line.trusted and not line.maths for line in lines):
            return True
        if len(lines) > 1 and any(line.trusted and not line.maths for line in lines):
            self._verdict.findings.add(Finding.UNREAD)
            self._verdict.failed.append(union(line.box for line in lines))
        return False

    def _doubled_rows(self, cells: list[Passage]) -> set[int]:
        """Rows of which nothing is printed, and which the table has in another place."""
        found, unfound = set(), {}
        for number, group in groupby(cells, key=lambda cell: cell.cell.row if cell.cell else 0):
            row = list(group)
            key = tuple(key_of(cell.tokens) for cell in row)
            if any(self._alignment.lines.get(cell) for cell in row):
                found.add(key)
            elif any(key) and all(cell.cell and cell.cell.row_span == 1 for cell in row):
                unfound[number] = key, row
        doubled = {number: row for number, (key, row) in unfound.items() if key in found}
        for row in doubled.values():
            text = " ".join(cell.text for cell in row)
            self._doubts.append(Doubt("", text, union(row[0].boxes) if row[0].boxes else None))
            self._verdict.errors += len(text)
            self._verdict.findings.add(Finding.CORRECTED)
        return set(doubled)

    def _replace_table(self, block: Block, cells: list[Passage]) -> Block:
        """The witness's own table is taken if it is plain and has the columns that were lost."""
        own = {id(line) for cell in cells for line in self._alignment.lines.get(cell, ())}
        lines = [line for line in self._alignment.witness.lines if id(line) in own]
        box = union([*block.boxes, *(line.box for line in lines)])
        self._verdict.findings.add(Finding.DISPUTED)
        self._verdict.failed.append(box)
        self._verdict.errors += sum(len(cell.text) for cell in cells)
        ours, theirs = " ".join(cell.text for cell in cells if cell.text), join_lines(lines)
        rebuilt = blocks_from(lines, self._alignment.witness.aspect)
        better = (
            all(line.trusted and not line.maths for line in lines)
            and len(rebuilt) == 1
            and column_count(cells_of(rebuilt[0])) > column_count(cells_of(block))
        )
        self._doubts.append(Doubt(theirs, ours, box) if better else Doubt(ours, theirs, box))
        return rebuilt[0] if better else block
