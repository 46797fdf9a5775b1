"""A table block's HTML as rows of cells, and back to HTML that holds nothing else."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

from ocrserve.render.content import printable

_TAG = re.compile(r"<(/?(?:table|thead|tbody|tfoot|tr|td|th))(\s[^<>]*+)?>")
_SPAN = re.compile(r'(row|col)span="?([0-9]{1,3})')
_ENTITY = re.compile(r"&#?\w{1,12};")


class Cell(NamedTuple):
    text: str
    header: bool = False
    rows: int = 1
    columns: int = 1


Rows = list[list[Cell]]


def read_table(content: str) -> Rows:
    """Text outside any cell becomes a cell; a tag that is not a table's is text."""
    rows: Rows = []
    pieces = iter(["", "", *_TAG.split(content)])
    for tag, attributes, source in zip(pieces, pieces, pieces, strict=True):
        if "&" in source or "<" in source:
            source = _ENTITY.sub(lambda m: html.unescape(m[0]), source.replace("<br>", "\n"))
        text = printable(source).strip()
        is_cell = tag in ("td", "th")
        if tag == "tr" or (not rows and (is_cell or text)):
            rows.append([])
        if is_cell or text:
            spans = {kind: max(int(count), 1) for kind, count in _SPAN.findall(attributes or "")}
            rows[-1].append(Cell(text, tag == "th", spans.get("row", 1), spans.get("col", 1)))
    return rows if any(rows) else []


def has_spans(rows: Rows) -> bool:
    return any(cell.rows > 1 or cell.columns > 1 for row in rows for cell in row)


def write_table(rows: Rows, inline: Callable[[str], str]) -> str:
    """One line of HTML, where `inline` gives the markup for a cell's text."""
    parts = ["<table>"]
    for row in rows:
        parts.append("<tr>")
        for cell in row:
            tag = "th" if cell.header else "td"
            spans = (("rowspan", cell.rows), ("colspan", cell.columns))
            attributes = "".join(f' {name}="{count}"' for name, count in spans if count > 1)
            parts.append(f"<{tag}{attributes}>{inline(cell.text)}</{tag}>")
        parts.append("</tr>")
    return "".join(parts) + "</table>"
