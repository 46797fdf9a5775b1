"""A table as cells on a grid, and as the plain HTML that a table block's `content` holds."""

import html
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ocrserve.document import Block, BlockType, Cell

_MAX_SPANNED_COLUMNS = 256
"""No span reaches past this column, so that a few wild ones cannot make a vast grid."""
_TAG = re.compile(r"<(/?(?:table|thead|tbody|tfoot|tr|td|th))(\s[^<>]*+)?>")
_SPAN = re.compile(r"(row|col)span ?= ?[\"']?([0-9]{1,4})", re.I)
_ENTITY = re.compile(r"&#?\w{1,12};")


def cells_of(block: Block) -> tuple[Cell, ...]:
    """A table's cells, row by row; none for any other block."""
    if block.type is not BlockType.TABLE:
        return ()
    return block.cells or read_cells(block.content)


def with_cells(block: Block, cells: Iterable[Cell]) -> Block:
    """The table with these cells, and with the `content` that goes with them."""
    ordered = tuple(sorted(cells, key=lambda cell: (cell.row, cell.column)))
    return replace(block, content=write_html(ordered), cells=ordered)


def rows_of(cells: Sequence[Cell]) -> list[list[Cell]]:
    """The cells that start in each row, from the left. A row that spans cover has none."""
    rows: list[list[Cell]] = [[] for _ in range(row_count(cells))]
    for cell in cells:
        rows[cell.row].append(cell)
    return [sorted(row, key=lambda cell: cell.column) for row in rows]


def row_count(cells: Iterable[Cell]) -> int:
    return max((cell.row + cell.row_span for cell in cells), default=0)


def column_count(cells: Iterable[Cell]) -> int:
    return max((cell.column + cell.column_span for cell in cells), default=0)


def place(rows: Sequence[Sequence[Cell]]) -> tuple[Cell, ...]:
    """Gives each cell its row and column as a browser would: the next place that no span covers.

    A span is cut short at the table's end and at another span, so no two cells overlap.
    """
    placed: list[Cell] = []
    free_from: dict[int, int] = {}
    row = height = 0
    for index, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while free_from.get(column, 0) > row:
                column += 1
            limit = min(column + cell.column_span, _MAX_SPANNED_COLUMNS)
            end = column + 1
            while end < limit and free_from.get(end, 0) <= row:
                end += 1
            down = min(cell.row_span, len(rows) - index) if column < _MAX_SPANNED_COLUMNS else 1
            if down > 1:
                free_from.update(dict.fromkeys(range(column, end), row + down))
            placed.append(Cell(row, column, down, end - column, cell.text, cell.box, cell.header))
            column, height = end, max(height, row + down)
        if height > row:
            row += 1
    return tuple(placed)


def unplaced(text: str, header: bool = False, attributes: str = "") -> Cell:
    """A cell for `place`, with the spans that its HTML attributes state."""
    spans = {kind.lower(): int(count) or 1 for kind, count in _SPAN.findall(attributes)}
    return Cell(0, 0, spans.get("row", 1), spans.get("col", 1), text, None, header)


def unescape(source: str) -> str:
    """Only whole entities: `html.unescape` alone would turn `a&copy=1` into a symbol."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), source)


def read_cells(content: str) -> tuple[Cell, ...]:
    """Text outside any cell becomes a cell; a tag that is not a table's is text."""
    rows: list[list[Cell]] = []
    pieces = iter(["", "", *_TAG.split(content)])
    for tag, attributes, source in zip(pieces, pieces, pieces, strict=True):
        text = unescape(source.replace("<br>", "\n")).strip()
        is_cell = tag in ("td", "th")
        if tag == "tr" or (not rows and (is_cell or text)):
            rows.append([])
        if is_cell or text:
            rows[-1].append(unplaced(text, tag == "th", attributes or ""))
    return place(rows)


def _escape(text: str) -> str:
    return html.escape(text, quote=False).replace("\n", "<br>")


def write_html(cells: Sequence[Cell], markup: Callable[[Cell], str] | None = None) -> str:
    """One line of HTML, or nothing for no cells. `markup` writes what is inside a cell."""
    parts: list[str] = []
    free_from: dict[int, int] = {}
    for number, row in enumerate(rows_of(cells)):
        parts.append("<tr>")
        column = 0
        for cell in row:
            # A place that no cell claims needs an empty one, or the rest would shift left.
            gap = range(column, cell.column)
            parts += ("<td></td>" for skipped in gap if free_from.get(skipped, 0) <= number)
            column = cell.column + cell.column_span
            if cell.row_span > 1:
                free_from.update(dict.fromkeys(range(cell.column, column), number + cell.row_span))
            tag = "th" if cell.header else "td"
            down = f' rowspan="{cell.row_span}"' if cell.row_span > 1 else ""
            across = f' colspan="{cell.column_span}"' if cell.column_span > 1 else ""
            inside = markup(cell) if markup else _escape(cell.text)
            parts.append(f"<{tag}{down}{across}>{inside}</{tag}>")
        parts.append("</tr>")
    return f"<table>{''.join(parts)}</table>" if parts else ""
