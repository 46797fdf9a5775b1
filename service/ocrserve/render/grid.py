"""What the writers need to know of a table's cells."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ocrserve.document import Cell
from ocrserve.table import row_count, rows_of

_AMOUNT = re.compile(r"\d[.,]\d+\W*$")


def has_spans(cells: Sequence[Cell]) -> bool:
    return any(cell.row_span > 1 or cell.column_span > 1 for cell in cells)


def text_rows(cells: Sequence[Cell], *, fill_spans: bool = False) -> list[list[str]]:
    """Each row's texts by column, so that every value stays under its heading.

    A place that a span covers is empty. With `fill_spans`, a text is repeated in each of its rows,
    and a header's in each of its columns, so that any row can be understood without the others.
    """
    rows: list[list[str]] = [[] for _ in range(row_count(cells))]
    header = header_rows(cells) if fill_spans else 0
    for cell in cells:
        end = cell.column + cell.column_span
        for number in range(cell.row, cell.row + cell.row_span):
            row = rows[number]
            row += [""] * (end - len(row))
            if number == cell.row or (fill_spans and number >= header):
                copies = cell.column_span if number < header - 1 else 1
                row[cell.column : cell.column + copies] = [cell.text] * copies
    return rows


def header_rows(cells: Sequence[Cell]) -> int:
    """How many rows head the table: the first, and those that its spans or marks draw in."""
    rows = rows_of(cells)
    count = 1
    for number, row in enumerate(rows):
        marked = bool(row) and all(cell.header for cell in row if cell.text)
        if number >= count and not (marked and any(cell.text for cell in row)):
            break
        grouped = number == 0 and len(rows) > 1 and _heads_groups(row, rows[1])
        count = max([count, number + 1 + grouped, *(number + cell.row_span for cell in row)])
    # A table that is all header has none to speak of.
    return count if count < len(rows) else min(len(rows), 1)


def _heads_groups(row: Sequence[Cell], under: Sequence[Cell]) -> bool:
    """Whether a cell lies across several columns that have their own headings under it."""
    has_amount = any(_AMOUNT.search(cell.text) for cell in under)
    return not has_amount and any(cell.column_span > 1 for cell in row)


def body_from(cells: Sequence[Cell], first: int) -> list[Cell]:
    """The cells from this row on, numbered from 0, as they go on under another page's header."""
    # A model marks the top row of any table as its header.
    marked = {cell.column for cell in cells if cell.header and cell.row > first}
    return [
        replace(cell, row=cell.row - first, header=cell.header and cell.column in marked)
        for cell in cells
        if cell.row >= first
    ]


def html_rows(table: str) -> str:
    return table.removeprefix("<table>").removesuffix("</table>")
