"""Tables as the models write them (HTML, OTSL, pipes), brought to one plain HTML."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ocrserve.dialects.inline import dollar_maths, markdown_inline
from ocrserve.document import Cell
from ocrserve.table import place, unescape, unplaced, write_html

OTSL_TOKENS = frozenset({"fcel", "ecel", "ched", "rhed", "srow", "lcel", "ucel", "xcel", "nl"})
_OTSL_HEADERS = frozenset({"ched", "rhed"})
_HTML_TAG = re.compile(
    r"<(/?)(table|thead|tbody|tfoot|caption|colgroup|col|tr|td|th)(\s[^<>]*+)?(?:>|\Z)", re.I
)
_CUT_TAG = re.compile(r"</?(?:t[a-z]{0,3})?\Z")
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_EMPHASIS = re.compile(r"<(b|i|u|em|strong)>([^<]*+)</\1>")
_PIPE_CELL = re.compile(r"((?:\\\((?:[^\\]|\\[^()])*+\\\)|\\.?|[^|\\])*+)(?:\||\Z)")


def from_html(source: str, padded: bool) -> str:
    """Keeps rows, cells and spans. Any other tag is text, and missing end tags are supplied."""
    rows: list[list[Cell]] = [[]]
    pieces = _HTML_TAG.split(_CUT_TAG.sub("", source))
    tags = zip(*[iter(["", "", "", *pieces])] * 4, strict=True)
    for closing, name, attributes, text in tags:
        name = name.lower()
        if name in ("tr", "caption") and not closing:
            rows.append([])
        text = _cell_text(text, padded)
        if name in ("td", "th") and not closing:
            rows[-1].append(unplaced(text, name == "th", attributes or ""))
        elif text:
            rows[-1].append(unplaced(text))
    return write_html(place(rows))


def from_otsl(tokens: Iterable[tuple[str, str]]) -> str:
    """From each OTSL token's name and the text after it."""
    cells: list[Cell] = []
    # For each place in the row above and in this row, the index of the cell that covers it.
    above: list[int] = []
    beside: list[int] = []
    row = 0
    for name, text in tokens:
        text = dollar_maths(text.strip())
        if name == "nl":
            if beside:
                row, above, beside = row + 1, beside, []
            if not text:
                continue
        column = len(beside)
        if not text and name in ("ucel", "xcel") and column < len(above):
            index = above[column]
            cells[index] = replace(cells[index], row_span=row + 1 - cells[index].row)
        elif not text and name in ("lcel", "xcel") and beside and cells[beside[-1]].row == row:
            index = beside[-1]
            cells[index] = replace(cells[index], column_span=cells[index].column_span + 1)
        else:
            index = len(cells)
            cells.append(Cell(row, column, text=text, header=name in _OTSL_HEADERS))
        beside.append(index)
    return write_html(cells)


def from_pipes(lines: Sequence[str], padded: bool) -> str:
    """From a Markdown table's lines, without the rule under its header."""
    rows = []
    for number, line in enumerate(lines):
        texts = _PIPE_CELL.findall(line.strip().removeprefix("|"))
        while texts and not texts[-1]:
            texts.pop()
        unescaped = (text if "\\(" in text else text.replace("\\|", "|") for text in texts)
        rows.append([unplaced(_cell_text(text, padded), number == 0) for text in unescaped])
    return write_html(place(rows))


def _cell_text(source: str, padded: bool) -> str:
    if not source:
        return ""
    return unescape(markdown_inline(_EMPHASIS.sub(r"\2", _LINE_BREAK.sub("\n", source)), padded))
