"""Right answers for born-digital PDFs: from their own text, and from their tables' labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pypdfium2

from benchmarks.trust_data.pages import KnownPage
from ocrserve.boxes import holds, overlap_across, union
from ocrserve.document import Block, BlockType, Box, Cell
from ocrserve.errors import OcrError, PageError
from ocrserve.ingest import Source, Target, pages, surveying
from ocrserve.judge import transcribe
from ocrserve.table import read_cells, with_cells, write_html
from ocrserve.witness import Line

PAGES_PER_PDF = 2
MISSPELT = ("Paciic", "Pacific")
"""ICDAR's labels took this word from the PDFs' text, where its ligature has lost a letter."""


def from_text_layers(folder: Path) -> Iterator[KnownPage]:
    """The first pages of each PDF, less those that the service cannot draw."""
    for path in sorted(folder.rglob("*.pdf")):
        try:
            count = pages.inspect(Source(path)).page_count
        except OcrError:
            continue
        for number in range(1, min(count, PAGES_PER_PDF) + 1):
            with suppress(PageError):
                yield from _known(path, number, [], "--pdfs")


def from_table_labels(folder: Path) -> Iterator[KnownPage]:
    """The pages with tables of each NAME.pdf that has a NAME-str.xml, as in ICDAR 2013."""
    for path in sorted(folder.rglob("*.pdf")):
        if (labels := path.with_name(f"{path.stem}-str.xml")).exists():
            for number, tables in _tables(path, labels).items():
                yield from _known(path, number, tables, "--tables")


def _known(path: Path, number: int, tables: list[Block], origin: str) -> Iterator[KnownPage]:
    """The page, if its own text explains all its writing and it has no formulas."""
    survey = surveying.survey(Source(path), number, Target(2048), 0, None, False, True)
    plain = survey.only_view and survey.only_view.unread is None
    if not (plain and survey.lines) or any(line.maths for line in survey.lines):
        return
    text = [o for o in survey.lines if not any(holds(table.boxes[0], o.box) for table in tables)]
    blocks = transcribe(survey.witness(text)).blocks
    blocks = [replace(block, words=(), source=Block.source) for block in blocks]
    for table in tables:
        blocks.insert(_place_of(table.boxes[0], blocks), table)
    lines = tuple(_printed_lines(block, survey.lines) for block in blocks)
    yield KnownPage(path, number, "", tuple(blocks), lines, origin)


def _place_of(table: Box, blocks: Sequence[Block]) -> int:
    """After what is above it in its column, and before the next block that starts lower."""
    boxes = list(enumerate(block.boxes[0] for block in blocks))
    above = (at for at, box in boxes if box[1] < table[1] and overlap_across(box, table) > 0)
    return next((at for at, box in boxes[max(above, default=0) :] if box[1] > table[1]), len(boxes))


def _printed_lines(block: Block, lines: Sequence[Line]) -> tuple[str, ...]:
    starts = [0]
    for line in lines:
        if holds(block.boxes[0], line.box):
            start = block.content.find(line.text.rstrip("-"), starts[-1] + 1)
            starts += [start] if start > 0 else []
    return tuple(block.content[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True))


def _tables(path: Path, labels: Path) -> dict[int, list[Block]]:
    """By page. A table that is printed in several parts counts as several."""
    tables = defaultdict(list)
    with pypdfium2.PdfDocument(path) as document:
        for region in ElementTree.parse(labels).iter("region"):
            number = int(region.attrib["page"])
            cells = [_cell(each, document[number - 1].get_size()) for each in region.iter("cell")]
            box = union(cell.box for cell in cells if cell.box)
            top, left = min(cell.row for cell in cells), min(cell.column for cell in cells)
            moved = [replace(c, row=c.row - top, column=c.column - left) for c in cells]
            # Through HTML, which adds the empty cells and leaves out the boxes, as a model does.
            table = with_cells(Block(BlockType.TABLE, "", (box,)), read_cells(write_html(moved)))
            tables[number].append(table)
    return tables


def _cell(label: ElementTree.Element, size: tuple[float, float]) -> Cell:
    row, column = int(label.attrib["start-row"]), int(label.attrib["start-col"])
    rows = int(label.get("end-row", row)) - row + 1
    columns = int(label.get("end-col", column)) - column + 1
    # In points from the bottom left. One label has a ß for the 0 beside it on the keyboard.
    edges = (next(label.iter("bounding-box")).attrib[name] for name in ("x1", "y2", "x2", "y1"))
    left, top, right, bottom = (float(edge.replace("ß", "0")) for edge in edges)
    box = (left / size[0], 1 - top / size[1], right / size[0], 1 - bottom / size[1])
    text = " ".join(label.findtext("content", "").split()).replace(*MISSPELT)
    return Cell(row, column, rows, columns, text, box)
