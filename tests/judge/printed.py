"""Witnesses written out by hand, in a typeface of fixed width, and the blocks that read them."""

from dataclasses import dataclass

from ocrserve.boxes import overlap_across, overlap_down, union
from ocrserve.document import Block, BlockType, Cell, Origin, Word
from ocrserve.similarity import WORD
from ocrserve.table import cells_of, rows_of, with_cells
from ocrserve.witness import Line, Witness

LETTER, LEADING, HEIGHT = 0.01, 0.02, 0.014
MARGIN, TOP = 0.08, 0.15
LAYER, READER = Origin.TEXT_LAYER, Origin.LINE_READER


def line(text, row, column=0, source=LAYER, score=0.99, **marks):
    """The text on this row of the page, so many letters from the margin."""
    left, top = MARGIN + column * LETTER, TOP + row * LEADING
    words = tuple(
        Word(word[0], (left + word.start() * LETTER, top, left + word.end() * LETTER, top + HEIGHT))
        for word in WORD.finditer(text)
    )
    scores = (score,) * len(words) if source is READER else ()
    return Line(text, words, union(word.box for word in words), source, scores=scores, **marks)


def paragraph(texts, row=0, **marks):
    return [line(text, row + index, **marks) for index, text in enumerate(texts)]


def grid(rows, row=0, columns=(0, 14, 40, 54), **marks):
    return [
        line(text, row + 1.5 * index, column, **marks)
        for index, texts in enumerate(rows)
        for text, column in zip(texts, columns, strict=False)
        if text
    ]


@dataclass
class Ink:
    """Ink lies exactly where there are lines."""

    lines: tuple

    def count(self, boxes):
        boxes = list(boxes)
        return sum(
            len(word.text)
            for own in self.lines
            for word in own.words
            if any(min(overlap_across(b, word.box), overlap_down(b, word.box)) > 0 for b in boxes)
        )


def witness(*groups):
    lines = tuple(own for group in groups for own in group)
    return Witness(lines, Ink(lines), aspect=0.7)


def text(content, over, type=BlockType.TEXT, **fields):
    """A model's block, with its box round these lines."""
    return Block(type, content, (union(own.box for own in over),) if over else (), **fields)


def table(rows, over):
    cells = [Cell(r, c, text=text) for r, row in enumerate(rows) for c, text in enumerate(row)]
    return with_cells(text("", over, BlockType.TABLE), cells)


def rows(block):
    return [[cell.text for cell in row] for row in rows_of(cells_of(block))]


def contents(verdict):
    return [block.content for block in verdict.blocks]


def findings(verdict):
    return sorted(map(str, verdict.findings))


def doubts(verdict):
    return [(d.kind, d.text, d.other) for block in verdict.blocks for d in block.doubts]
