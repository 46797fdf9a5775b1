"""Applies the rulings on one alignment to the model's blocks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ocrserve.boxes import union
from ocrserve.document import Block, BlockType, Box, Doubt, DoubtKind, Origin
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.editing import edited, with_rows, with_text
from ocrserve.judge.kinds import cannot_be_missed, is_prose
from ocrserve.judge.layout import blocks_from, join_lines
from ocrserve.judge.lone_signs import columns_of_signs, full_columns, may_lack_a_sign, usual_blanks
from ocrserve.judge.lost_rows import doubtful_rows
from ocrserve.judge.omissions import report_unsure
from ocrserve.judge.passages import Passage, box_of, is_exact, key_of, printed_text, printed_words
from ocrserve.judge.rulings import Arbiter, Case, whole_lines
from ocrserve.judge.verdict import Finding, Ruling, Verdict, are_many
from ocrserve.table import cells_of, column_count
from ocrserve.witness import Line

_FINDINGS = {
    DoubtKind.CORRECTED: Finding.CORRECTED,
    DoubtKind.RECOVERED: Finding.RECOVERED,
    DoubtKind.DISPUTED: Finding.DISPUTED,
}


def _by_row(cells: list[Passage]) -> list[tuple[int, list[Passage]]]:
    rows = groupby(cells, key=lambda cell: cell.cell.row if cell.cell else 0)
    return [(number, list(row)) for number, row in rows]


def _wrong_letters(difference: Difference) -> int:
    return max(len(key_of(difference.tokens)), len(key_of(difference.words)))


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
            self._hand_over_doubts(mended, index)
        self._hand_over_doubts(mended, len(mended) - 1)
        words = sum(len(passage.tokens) for passage in self._alignment.passages)
        if are_many(self._uncertain_words, words):
            self._verdict.findings.add(Finding.DISPUTED)
        return mended

    def _hand_over_doubts(self, mended: list[list[Block]], index: int) -> None:
        """The doubts of a block that was removed go to its neighbour."""
        kept = (mended[at] for at in range(index, -1, -1) if mended[at])
        if self._doubts and (last := next(kept, None)):
            last[0] = replace(last[0], doubts=(*last[0].doubts, *self._doubts))
            self._doubts = []

    def _mend_text(self, block: Block, passage: Passage, cases: list[Case]) -> list[Block]:
        if self._arbiter.is_unlike(passage):
            return self._replace_text(block, passage)
        text = self._settle(passage, cases, passage.boxes)
        if text == passage.text:
            return [block]
        self.invented |= not text
        return [with_text(block, text)] if text else []

    def _replace_text(self, block: Block, passage: Passage) -> list[Block]:
        lines = self._alignment.lines_of([passage])
        box, exact = union(line.box for line in lines), lines[0].source is Origin.TEXT_LAYER
        self._verdict.failed.append(union([box, *block.boxes]))
        self._verdict.errors += len(key_of(passage.tokens))
        self.replaced += len(key_of(passage.tokens)) if exact else 0
        kind = DoubtKind.CORRECTED if exact else DoubtKind.DISPUTED
        self._note(Doubt(join_lines(lines), passage.text, box, kind))
        blocks = self._laid_out(lines)
        if len(blocks) == 1 and blocks[0].type is BlockType.TEXT:
            return [replace(blocks[0], type=block.type, level=block.level)]
        return blocks

    def _laid_out(self, lines: list[Line]) -> list[Block]:
        witness = self._alignment.witness
        return blocks_from(lines, witness.aspect, margins={}, rules=witness.rules)

    def _settle(self, passage: Passage, cases: list[Case], around: Sequence[Box]) -> str:
        """A doubt about text that is not printed gets its box from `around`."""
        taken = []
        for case in cases:
            difference, ruling = case.difference, case.ruling
            if ruling is Ruling.KEEP:
                continue
            tokens, words = difference.tokens, difference.words
            ours = passage.text[tokens[0].start : tokens[-1].end] if tokens else ""
            theirs = printed_text(words) if words else ""
            box = box_of(words) if words else union(around) if around else None
            self._verdict.errors += _wrong_letters(difference)
            if ruling in (Ruling.MEND, Ruling.OVERRULE):
                taken.append(difference)
                ours, theirs = theirs, ours
            kind = self._kind(case)
            self._note(Doubt(ours, theirs, box, kind))
            if ruling is Ruling.MEND:
                report_unsure(words, self._verdict)
            if kind is DoubtKind.UNCERTAIN or not is_exact(words):
                self._uncertain_words += len(tokens)
        return edited(passage, taken, self._alignment) if taken else passage.text

    def _kind(self, case: Case) -> DoubtKind:
        if case.ruling is not Ruling.MEND:
            return DoubtKind.UNCERTAIN if case.ruling is Ruling.DOUBT else DoubtKind.DISPUTED
        tokens, words = case.difference.tokens, case.difference.words
        lost = not tokens or len(whole_lines(words)) > 2 * len(tokens)
        return DoubtKind.RECOVERED if lost else DoubtKind.CORRECTED

    def _note(self, doubt: Doubt) -> None:
        self._doubts.append(doubt)
        if doubt.kind in _FINDINGS:
            self._verdict.findings.add(_FINDINGS[doubt.kind])

    def _mend_table(
        self, block: Block, cells: list[Passage], cases: dict[Passage, list[Case]]
    ) -> Block:
        index = cells[0].block
        if index in self._alignment.broken_tables:
            differences = [case.difference for cell in cells for case in cases.get(cell, ())]
            self._verdict.errors += sum(map(_wrong_letters, differences))
            return self._replace_table(block, cells)
        removed = self._doubled_rows(cells)
        texts = {}
        for number, row in _by_row(cells):
            boxes = [line.box for cell in row for line in self._alignment.lines.get(cell, ())]
            for cell in row:
                if cell in cases and number not in removed:
                    texts[cell] = self._settle(cell, cases[cell], boxes or cell.boxes)
                elif sign := self._lost_sign(cell):
                    texts[cell] = sign.text
                    self._note(Doubt(sign.text, "", sign.box, DoubtKind.RECOVERED))
                    self._verdict.errors += len(sign.text)
        added = []
        blanks, of_signs = usual_blanks(cells), columns_of_signs(cells)
        lost_rows = self._alignment.lost_rows.get(index, [])
        doubtful = set(doubtful_rows(lost_rows, full_columns(cells)))
        for lost in lost_rows:
            lines = lost.lines
            if self._can_add(lines):
                added.append(lost)
                report_unsure((w for line in lines for w in printed_words(line)), self._verdict)
                # A PDF's ticks can be drawings, or glyphs with no character.
                if may_lack_a_sign(lost, blanks) or not of_signs.issubset(lost.columns):
                    self._verdict.findings.add(Finding.UNREAD)
                box = union(line.box for line in lines)
                kind = DoubtKind.DISPUTED if lost in doubtful else DoubtKind.RECOVERED
                self._note(Doubt(join_lines(lines), "", box, kind))
                self._verdict.failed += [union([box, *block.boxes])] if lost in doubtful else []
                self._verdict.errors += sum(len(line.text) for line in lines)
        if not (added or removed) and all(cell.text == text for cell, text in texts.items()):
            return block
        return with_rows(block, texts, cells, added, removed)

    def _lost_sign(self, cell: Passage) -> Line | None:
        sign = self._alignment.lone_signs.get(cell)
        return sign if sign and not cell.text and sign.source is Origin.TEXT_LAYER else None

    def _can_add(self, lines: Sequence[Line]) -> bool:
        """A row that the witness cannot vouch for in full is reported instead."""
        if all(line.trusted and not line.maths for line in lines):
            return True
        has_cells = len(lines) > 1 and any(line.trusted and not line.maths for line in lines)
        has_prose = any(is_prose(line) and not line.maths for line in lines)
        if has_cells or has_prose or any(map(self._alignment.leftovers.lack_a_word_of, lines)):
            self._verdict.findings.add(Finding.UNREAD)
            self._verdict.failed.append(union(line.box for line in lines))
        return False

    def _doubled_rows(self, cells: list[Passage]) -> set[int]:
        """Rows of which nothing is printed, and which the table has in another place."""
        found, unfound = set(), {}
        for number, row in _by_row(cells):
            key = tuple(key_of(cell.tokens) for cell in row)
            if lines := self._alignment.lines_of(row):
                if cannot_be_missed(lines, "".join(key)):
                    found.add(key)
            elif any(key) and all(cell.cell and cell.cell.row_span == 1 for cell in row):
                unfound[number] = key, row
        doubled = {number: row for number, (key, row) in unfound.items() if key in found}
        for row in doubled.values():
            text = " ".join(cell.text for cell in row)
            box = union(row[0].boxes) if row[0].boxes else None
            self._note(Doubt("", text, box, DoubtKind.CORRECTED))
            self._verdict.errors += len(text)
        return set(doubled)

    def _replace_table(self, block: Block, cells: list[Passage]) -> Block:
        """The witness's own table is taken if it is plain and has the columns that were lost."""
        lines = self._alignment.lines_of(cells)
        box = union([*block.boxes, *(line.box for line in lines)])
        self._verdict.failed.append(box)
        # By the print, or of two broken readings the shorter would seem the better.
        self._verdict.errors += sum(len(line.text) for line in lines)
        ours, theirs = " ".join(cell.text for cell in cells if cell.text), join_lines(lines)
        rebuilt = self._laid_out(lines)
        better = (
            all(line.trusted and not line.maths for line in lines)
            and len(rebuilt) == 1
            and column_count(cells_of(rebuilt[0])) > column_count(cells_of(block))
        )
        text, other = (theirs, ours) if better else (ours, theirs)
        self._note(Doubt(text, other, box, DoubtKind.DISPUTED))
        return rebuilt[0] if better else block
