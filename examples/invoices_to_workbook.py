"""Put the tables of a folder of invoices in one workbook, a row for each of their rows.

python invoices_to_workbook.py invoices/ invoices.xlsx [URL]
"""

import sys
from itertools import groupby
from pathlib import Path

import xlsxwriter

from ocrserve.client import Client, ServiceError

folder, destination, *url = sys.argv[1:]


def rows_of(page):
    """Each cell stays in its own column, whatever spans before it."""
    for block in page.blocks:
        for _, cells in groupby(block.cells, lambda cell: cell.row):
            yield {cell.column: cell.text for cell in cells}


with Client(*url) as client, xlsxwriter.Workbook(destination) as book:
    rows = [("File", "Page", "Status", {0: "Cells"})]
    for path in sorted(filter(Path.is_file, Path(folder).iterdir())):
        try:
            pages = client.read(path).pages
        except ServiceError as error:
            rows.append((path.name, "", error.code, {0: error.detail}))
            continue
        for page in pages:
            # A page without a table gets a row too, so that a flagged one is never overlooked.
            for cells in list(rows_of(page)) or [{}]:
                rows.append((path.name, str(page.number), page.status, cells))

    sheet = book.add_worksheet("Invoices")
    for row, (*facts, cells) in enumerate(rows):
        for column, text in [*enumerate(facts), *((len(facts) + c, t) for c, t in cells.items())]:
            sheet.write_string(row, column, text)  # As text: 86,90 is not 8690, nor =A1 a formula.
