"""A document's tables as an Excel workbook, a sheet for each. Every value is text."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ocrserve.boxes import holds
from ocrserve.document import Block, BlockType, Cell, Doubt, DoubtKind, Page
from ocrserve.options import Margins
from ocrserve.render.content import doubt_notice, page_notice, printable
from ocrserve.render.flow import JoinedBlock, flow
from ocrserve.render.grid import header_rows
from ocrserve.render.outline import Outline
from ocrserve.render.text import inline_text
from ocrserve.table import cells_of, column_count, row_count

_PIECE_BYTES = 64 * 1024
_MAX_CELL_CHARACTERS = 32_767
"""Excel's limit."""
_MIN_WIDTH, _MAX_WIDTH, _PADDING = 8, 60, 2
_TEXT = {"num_format": "@", "valign": "top", "text_wrap": True}
_DISPUTED = {"bg_color": "#FFD699"}
_NOTE_SIZE = {"x_scale": 3, "y_scale": 2}
_NO_TABLES = "No table was found on the pages that were read."


def stream_workbook(pages: Iterable[Page]) -> Iterator[bytes]:
    # The folder also takes the library's own files, so that none outlives a failure.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tables.xlsx")
        _Workbook(path).write(pages)
        with path.open("rb") as file:
            while piece := file.read(_PIECE_BYTES):
                yield piece


class _Workbook:
    def __init__(self, path: Path) -> None:
        import xlsxwriter

        self._book = xlsxwriter.Workbook(path, {"tmpdir": path.parent})
        self._plain = self._book.add_format(_TEXT)
        self._bold = self._book.add_format(_TEXT | {"bold": True})
        self._disputed = self._book.add_format(_TEXT | _DISPUTED)
        self._noted: set[int] = set()

    def write(self, pages: Iterable[Page]) -> None:
        notices: dict[int, str] = {}
        for entry in flow(pages, Margins.DROP, Outline({}, ())):
            if isinstance(entry, Page):
                notices[entry.number] = page_notice(entry)
            elif entry.first.block.type is BlockType.TABLE and cells_of(entry.first.block):
                self._add_table(entry)
        lines = [text for page, text in notices.items() if text and page not in self._noted]
        if not self._book.worksheets():
            lines.insert(0, _NO_TABLES)
        if lines:
            sheet = self._book.add_worksheet("Notices")
            for row, line in enumerate(lines):
                sheet.write_string(row, 0, line)
        self._book.close()

    def _add_table(self, table: JoinedBlock) -> None:
        name = f"Table {len(self._book.worksheets()) + 1}"
        sheet = self._book.add_worksheet(name)
        header = header_rows(cells_of(table.first.block))
        widths: dict[int, int] = {}
        first = last = table.first.page.number
        top = 0
        for page, _, block in table:
            cells = cells_of(block)
            width = column_count(cells)
            disputes = [doubt for doubt in block.doubts if doubt.kind is DoubtKind.DISPUTED]
            for cell in cells:
                text = inline_text(cell.text)
                style = self._bold if cell.header or top + cell.row < header else self._plain
                if any(_concerns(doubt, cell) for doubt in disputes):
                    style = self._disputed
                self._put(sheet, top, cell, text, style, width)
                if cell.column_span == 1:
                    widths[cell.column] = max(widths.get(cell.column, _MIN_WIDTH), len(text))
            if page.flagged and cells:
                sheet.write_comment(top, 0, _note(page, block), _NOTE_SIZE)
                sheet.set_tab_color("orange")
                self._noted.add(page.number)
            top, last = top + row_count(cells), page.number
        for column, characters in widths.items():
            sheet.set_column(column, column, min(characters + _PADDING, _MAX_WIDTH))
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.name = f"{name}, page {first}" if first == last else f"{name}, pages {first}-{last}"

    def _put(self, sheet: Any, top: int, cell: Cell, text: str, style: Any, width: int) -> None:
        row, column = top + cell.row, cell.column
        if cell.row_span > 1 or cell.column_span > 1:
            ends = row + cell.row_span - 1, column + cell.column_span - 1
            sheet.merge_range(row, column, *ends, "", style)
        # What a cell cannot hold goes on to the right of the table.
        for index, start in enumerate(range(0, len(text), _MAX_CELL_CHARACTERS)):
            piece = text[start : start + _MAX_CELL_CHARACTERS]
            place = row, column + index * width
            if piece.startswith("<r>") and piece.endswith("</r>"):
                # XlsxWriter takes this for its own rich text, and would write it as XML.
                sheet.write_rich_string(*place, piece[0], piece[1], piece[2:], style)
            else:
                sheet.write_string(*place, piece, style)


def _concerns(doubt: Doubt, cell: Cell) -> bool:
    if doubt.box and cell.box:
        return holds(cell.box, doubt.box)
    return bool(doubt.text) and doubt.text in cell.text


def _note(page: Page, table: Block) -> str:
    doubts = map(doubt_notice, table.doubts)
    return printable("\n".join([page_notice(page), *doubts]))[:_MAX_CELL_CHARACTERS]
