"""Blocks as GitHub-flavoured Markdown with `$` maths."""

import html
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from urllib.parse import quote

from ocrserve.document import Block, BlockType, Page
from ocrserve.render import content, escape
from ocrserve.render.maths import safe_latex
from ocrserve.render.table import Cell, has_spans, read_table, write_table

_NUMBER = re.compile(r"[0-9]{1,9}[.)]")
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")
_BACKTICKS = re.compile(r"`{3,}")
# Viewers run these as diagrams or maths instead of showing the code.
_EXECUTED = frozenset({"mermaid", "math", "geojson", "topojson", "stl"})


def document_markdown(pages: Sequence[Page]) -> str:
    """All the pages, with a notice before each that failed or is partial."""
    return join_markdown(pages, [page_markdown(page) for page in pages])


def join_markdown(pages: Sequence[Page], rendered: Sequence[str]) -> str:
    """`document_markdown`, for a caller that has each page's Markdown already."""
    parts = []
    for page, markdown in zip(pages, rendered, strict=True):
        if notice := content.page_notice(page):
            parts.append(f"> ⚠ {escape.one_line(notice)}")
        parts.append(markdown)
    return _join(parts)


def page_markdown(page: Page) -> str:
    blocks = (block for _, block in content.shown_blocks(page))
    parts: list[str] = []
    for is_list, group in groupby(blocks, lambda block: block.type is BlockType.LIST_ITEM):
        if is_list:
            parts.append(_list(group))
        else:
            parts += map(block_markdown, group)
    return _join(parts)


def block_markdown(block: Block) -> str:
    """A figure's `image` may also be a relative path, for a caller that saves it as a file."""
    match block.type:
        case BlockType.TITLE | BlockType.HEADING:
            text = escape.one_line(block.content)
            return text and f"{'#' * content.heading_level(block)} {text}"
        case BlockType.LIST_ITEM:
            return _list([block])
        case BlockType.TABLE:
            return _table(block.content)
        case BlockType.FORMULA:
            latex = safe_latex(content.printable(block.content))
            return latex and f"$${latex}$$"
        case BlockType.CODE:
            return _code(block)
        case BlockType.FIGURE if block.image:
            source = block.image if content.DATA_URI.fullmatch(block.image) else _path(block.image)
            return _join([f"![Figure]({source})", _paragraphs(block.content)])
        case _:
            return _paragraphs(block.content)


def table_html(block: Block) -> str:
    """A table as Markdown holds one whose cells span: escaped HTML, with `$` maths."""
    return write_table(read_table(block.content), _html_cell)


def _join(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _path(path: str) -> str:
    """Quoted, and without a scheme or a host, so that it can only name a file."""
    return quote(path.lstrip("/"), errors="replace")


def _paragraphs(text: str) -> str:
    return _join(map(escape.paragraph, content.paragraphs(text)))


def _list(items: Iterable[Block]) -> str:
    lines: list[str] = []
    indents: list[int] = []
    for item in items:
        numbered = item.marker is not None and _NUMBER.fullmatch(item.marker) is not None
        marker = item.marker if numbered else "-"
        text = _paragraphs(item.content if numbered else f"{item.marker or ''} {item.content}")
        if not text:
            continue
        depth = content.list_depth(item, len(indents))
        if indents and depth > len(indents) and numbered and marker != "1.":
            lines.append("")  # Only a list that starts at 1 may interrupt a paragraph.
        del indents[depth - 1 :]
        opening = f"{' ' * (indents[-1] if indents else 0)}{marker} "
        indents.append(len(opening))
        first, *rest = text.split("\n")
        lines += [opening + first, *(line and " " * len(opening) + line for line in rest)]
    return "\n".join(lines)


def _code(block: Block) -> str:
    code = content.printable(block.content)
    if not code.strip():
        return ""
    fence = "`" * max((len(run) + 1 for run in _BACKTICKS.findall(code)), default=3)
    language = block.language or ""
    if not _LANGUAGE.fullmatch(language) or language.lower() in _EXECUTED:
        language = ""
    return f"{fence}{language}\n{code}\n{fence}"


def _table(source: str) -> str:
    rows = read_table(source)
    if not rows:
        return ""
    if has_spans(rows):
        return write_table(rows, _html_cell)
    header, *body = filter(None, rows)
    # The header sets the width, and parsers drop the cells beyond it.
    width = max(map(len, rows))
    header = header + [Cell("")] * (width - len(header))
    return "\n".join([_row(header), "|" + " --- |" * width, *map(_row, body)])


def _row(cells: Sequence[Cell]) -> str:
    return f"| {' | '.join(escape.table_cell(cell.text) for cell in cells)} |"


def _html_cell(text: str) -> str:
    parts = content.split_maths(text)
    parts[1::2] = [latex and f"${latex}$" for latex in map(safe_latex, parts[1::2])]
    return html.escape("".join(parts), quote=False).replace("\n", "<br>")
