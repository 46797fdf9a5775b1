"""Tables as the models write them (HTML, OTSL, pipes), brought to one plain HTML."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ocrserve.dialects.inline import dollar_maths, markdown_inline

OTSL_TOKENS = frozenset({"fcel", "ecel", "ched", "rhed", "srow", "lcel", "ucel", "xcel", "nl"})
_OTSL_HEADERS = frozenset({"ched", "rhed"})
_HTML_TAG = re.compile(
    r"<(/?)(table|thead|tbody|tfoot|caption|colgroup|col|tr|td|th)(\s[^<>]*+)?(?:>|\Z)", re.I
)
_CUT_TAG = re.compile(r"</?(?:t[a-z]{0,3})?\Z")
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_EMPHASIS = re.compile(r"<(b|i|u|em|strong)>([^<]*+)</\1>")
_SPAN = re.compile(r"(row|col)span ?= ?[\"']?([0-9]{1,4})", re.I)
_ENTITY = re.compile(r"&#?\w{1,12};")
_PIPE_CELL = re.compile(r"((?:\\\((?:[^\\]|\\[^()])*+\\\)|\\.?|[^|\\])*+)(?:\||\Z)")


@dataclass
class _Cell:
    text: str
    header: bool = False
    rows: int = 1
    columns: int = 1


_COVERED = _Cell("")
"""Keeps a row that has no cell of its own, since the spans from above count it."""


def from_html(source: str, padded: bool) -> str:
    """Keeps rows, cells and spans. Any other tag is text, and missing end tags are supplied."""
    rows: list[list[_Cell]] = [[]]
    pieces = _HTML_TAG.split(_CUT_TAG.sub("", source))
    tags = zip(*[iter(["", "", "", *pieces])] * 4, strict=True)
    for closing, name, attributes, text in tags:
        name = name.lower()
        if name in ("tr", "caption"):
            rows.append([])
        text = _cell_text(text, padded)
        if name in ("td", "th") and not closing:
            spans = {kind.lower(): int(n) or 1 for kind, n in _SPAN.findall(attributes or "")}
            rows[-1].append(_Cell(text, name == "th", spans.get("row", 1), spans.get("col", 1)))
        elif text:
            rows[-1].append(_Cell(text))
        elif name == "tr" and closing and len(rows) > 1 and not rows[-2]:
            rows[-2].append(_COVERED)
    return _write(row for row in rows if row)


def from_otsl(tokens: Iterable[tuple[str, str]]) -> str:
    """From each OTSL token's name and the text after it."""
    rows: list[list[_Cell]] = [[]]
    above: list[_Cell] = []
    beside: list[_Cell] = []
    for name, text in tokens:
        text = dollar_maths(text.strip())
        if name == "nl":
            if beside:
                rows.append([])
                above, beside = beside, []
            if not text:
                continue
        upper = above[len(beside)] if len(beside) < len(above) else None
        left = beside[-1] if beside else None
        if not text and name in ("ucel", "xcel") and upper:
            cell = upper
            if cell is not left:
                cell.rows += 1
                rows[-1].append(_COVERED)
        elif not text and name in ("lcel", "xcel") and left and left.rows == 1:
            cell = left
            cell.columns += 1
        else:
            cell = _Cell(text, name in _OTSL_HEADERS)
            rows[-1].append(cell)
        beside.append(cell)
    return _write(row for row in rows if row)


def from_pipes(lines: Sequence[str], padded: bool) -> str:
    """From a Markdown table's lines, without the rule under its header."""
    rows = []
    for number, line in enumerate(lines):
        texts = _PIPE_CELL.findall(line.strip().removeprefix("|"))
        while texts and not texts[-1]:
            texts.pop()
        unescaped = (text if "\\(" in text else text.replace("\\|", "|") for text in texts)
        rows.append([_Cell(_cell_text(text, padded), number == 0) for text in unescaped])
    return _write(rows)


def _cell_text(source: str, padded: bool) -> str:
    if not source:
        return ""
    text = markdown_inline(_EMPHASIS.sub(r"\2", _LINE_BREAK.sub("\n", source)), padded)
    # Only whole entities: `html.unescape` alone would turn `a&copy=1` into a symbol.
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _write(rows: Iterable[Sequence[_Cell]]) -> str:
    body = "".join(f"<tr>{''.join(map(_write_cell, row))}</tr>" for row in rows)
    return f"<table>{body}</table>" if body else ""


def _write_cell(cell: _Cell) -> str:
    if cell is _COVERED:
        return ""
    tag = "th" if cell.header else "td"
    rows = f' rowspan="{cell.rows}"' if cell.rows > 1 else ""
    columns = f' colspan="{cell.columns}"' if cell.columns > 1 else ""
    text = html.escape(cell.text, quote=False).replace("\n", "<br>")
    return f"<{tag}{rows}{columns}>{text}</{tag}>"
