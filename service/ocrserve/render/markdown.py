"""Blocks as GitHub-flavoured Markdown with `$` maths."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from ocrserve.document import Block, BlockType, Cell, Page
from ocrserve.options import Margins
from ocrserve.render import content, escape, links
from ocrserve.render.flow import JoinedBlock, Part, flow
from ocrserve.render.grid import has_spans, html_rows, text_rows
from ocrserve.render.margins import MarginFilter, shown_blocks
from ocrserve.render.maths import safe_latex
from ocrserve.render.outline import Outline, read_outline
from ocrserve.table import cells_of, column_count, write_html

_NUMBER = re.compile(r"[0-9]{1,9}[.)]")
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")
_FIGURE_LABEL = re.compile(r"\[page-[0-9]+-figure-[0-9]+\]")
_HEADING_MARK = re.compile("#+")
_BACKTICKS = re.compile(r"`{3,}")
# Viewers run these as diagrams or maths instead of showing the code.
_EXECUTED = frozenset({"mermaid", "math", "geojson", "topojson", "stl"})
_LIST_BREAK = "<!-- -->"
"""CommonMark's way to end a list. Viewers number a list from its first item, whatever follows."""


class OpenList(NamedTuple):
    indent: int
    """Of its items' text."""
    number: int | None
    """Of its last item."""


def document_markdown(pages: Sequence[Page], margins: Margins = Margins.AUTO) -> str:
    """The pages as one document, with a notice for each that failed or is partial."""
    return "".join(stream_markdown(pages, margins, read_outline(pages)))


def stream_markdown(pages: Iterable[Page], margins: Margins, outline: Outline) -> Iterator[str]:
    return (text for text, _ in markdown_pieces(pages, margins, outline))


def markdown_pieces(
    pages: Iterable[Page], margins: Margins, outline: Outline
) -> Iterator[tuple[str, Part | None]]:
    """Each with the part at which it starts, unless it is a notice or of a table."""
    writer = _Writer()
    for entry in flow(pages, margins, outline):
        if isinstance(entry, Page):
            yield writer.add_text(_notice(entry)), None
        elif entry.first.block.type is BlockType.TABLE:
            pieces = _joined_table(entry)
            yield writer.add_text(next(pieces)), None
            yield from ((piece, None) for piece in pieces)
        else:
            yield writer.add(entry.joined()), entry.first


def with_heading_level(piece: str, level: int) -> str:
    """A heading's piece, as if it had been written at this level."""
    return _HEADING_MARK.sub("#" * level, piece, count=1)


def join_markdown(pages: Sequence[Page], rendered: Sequence[str]) -> str:
    """Each page's own Markdown in turn, after its notice if it has one."""
    pairs = zip(pages, rendered, strict=True)
    return _join(part for page, markdown in pairs for part in (_notice(page), markdown))


def page_markdown(page: Page, margins: MarginFilter | None = None) -> str:
    """Without `margins`, headers and footers are left out."""
    return "".join(markdown_by_block(page, margins).values())


def markdown_by_block(page: Page, margins: MarginFilter | None) -> dict[int, str]:
    """The pieces of a page's Markdown, each under its block's index."""
    writer = _Writer()
    return {index: writer.add(block) for index, block in shown_blocks(page, margins)}


def figure_labels(page: Page) -> dict[int, str]:
    """By block index, a link label that can stand for each figure's `image`."""
    figures = (index for index, block in enumerate(page.blocks) if block.image)
    return {index: f"[page-{page.number}-figure-{n}]" for n, index in enumerate(figures, 1)}


class _Writer:
    """Gives each block's Markdown together with what parts it from the block before."""

    def __init__(self) -> None:
        self._started = False
        self._lists: tuple[OpenList, ...] = ()

    def add(self, block: Block) -> str:
        if block.type is not BlockType.LIST_ITEM:
            return self.add_text(block_markdown(block))
        text, lists = item_markdown(block, self._lists)
        if not text:
            return ""
        text = f"\n{text}" if self._lists else self.add_text(text)
        self._lists = lists
        return text

    def add_text(self, text: str) -> str:
        if not text:
            return ""
        gap = "\n\n" if self._started else ""
        self._started, self._lists = True, ()
        return gap + text


def block_markdown(block: Block) -> str:
    """A figure's `image` may also be a relative path or one of `figure_labels`."""
    match block.type:
        case BlockType.TITLE | BlockType.HEADING:
            text = _linked(block, escape.one_line)
            return text and f"{'#' * content.heading_level(block)} {text}"
        case BlockType.LIST_ITEM:
            return item_markdown(block, ())[0]
        case BlockType.TABLE:
            return _table(block)
        case BlockType.FORMULA:
            latex = safe_latex(content.printable(block.content))
            return latex and f"$${latex}$$"
        case BlockType.CODE:
            return _code(block)
        case BlockType.FIGURE if block.image:
            return _join([f"![Figure]{_target(block.image)}", _paragraphs(block.content)])
        case _:
            return _linked(block, _paragraphs)


def table_html(block: Block) -> str:
    """A table as Markdown holds one whose cells span: escaped HTML, with `$` maths."""
    cells, urls = links.mark_cells(block)
    return links.to_html(write_html(cells, _html_cell), urls)


def item_markdown(item: Block, lists: tuple[OpenList, ...]) -> tuple[str, tuple[OpenList, ...]]:
    """A list item's lines within these open lists, and the lists that are open after it."""
    marker = item.marker or ""
    number = int(marker[:-1]) if _NUMBER.fullmatch(marker) else None
    own = marker if number is None else ""
    text = _linked(item, lambda text: _paragraphs(f"{own} {text}"))
    if not text and number is None:
        return "", lists
    depth = content.list_depth(item, len(lists))
    outer = lists[: depth - 1]
    margin = " " * (outer[-1].indent if outer else 0)
    lines = []
    if number is not None and depth <= len(lists):
        if lists[depth - 1].number not in (None, number - 1):
            lines += ["", margin + _LIST_BREAK, ""]
    elif number is not None and lists and (marker != "1." or not text):
        lines.append("")  # Only a list that starts at 1 may interrupt a paragraph.
    opening = f"{margin}{'-' if number is None else marker} "
    first, *rest = text.split("\n")
    lines += [opening + first, *(line and " " * len(opening) + line for line in rest)]
    return "\n".join(lines), (*outer, OpenList(len(opening), number))


def pipe_rows(block: Block, *, fill_spans: bool = False) -> list[str]:
    """A line for each of the table's rows."""
    cells, urls = links.mark_cells(block)
    rows = text_rows(cells, fill_spans=fill_spans)
    if rows:  # The header sets the width, and parsers drop the cells beyond it.
        rows[0] += [""] * (column_count(cells) - len(rows[0]))
    lines = (f"| {' | '.join(map(escape.table_cell, row))} |" for row in rows)
    return [links.to_markdown(line, urls) for line in lines]


def pipe_rule(block: Block) -> str:
    return "|" + " --- |" * column_count(cells_of(block))


def _notice(page: Page) -> str:
    notice = content.page_notice(page)
    return notice and f"> ⚠ {escape.one_line(notice)}"


def _linked(block: Block, write: Callable[[str], str]) -> str:
    text, urls = links.mark(block)
    return links.to_markdown(write(text), urls)


def _join(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _target(image: str) -> str:
    if _FIGURE_LABEL.fullmatch(image):
        return image
    return f"({image if content.DATA_URI.fullmatch(image) else _path(image)})"


def _path(path: str) -> str:
    """Quoted, and without a scheme or a host, so that it can only name a file."""
    return quote(path.lstrip("/"), errors="replace")


def _paragraphs(text: str) -> str:
    return _join(map(escape.paragraph, content.paragraphs(text)))


def _code(block: Block) -> str:
    code = content.printable(block.content)
    if not code.strip():
        return ""
    fence = "`" * max((len(run) + 1 for run in _BACKTICKS.findall(code)), default=3)
    language = block.language or ""
    if not _LANGUAGE.fullmatch(language) or language.lower() in _EXECUTED:
        language = ""
    return f"{fence}{language}\n{code}\n{fence}"


def _table(block: Block) -> str:
    if has_spans(cells_of(block)):
        return table_html(block)
    rows = pipe_rows(block)
    return "\n".join([rows[0], pipe_rule(block), *rows[1:]]) if rows else ""


def _joined_table(table: JoinedBlock) -> Iterator[str]:
    """A page's rows at a time. The first page decides between pipes and HTML."""
    first = table.first.block
    if has_spans(cells_of(first)):
        yield "<table>"
        yield from (html_rows(table_html(part.block)) for part in table)
        yield "</table>"
    else:
        yield _table(first)
        yield from (f"\n{row}" for part in table.rest for row in pipe_rows(part.block))


def _html_cell(cell: Cell) -> str:
    parts = content.split_maths(cell.text)
    parts[1::2] = [latex and f"${latex}$" for latex in map(safe_latex, parts[1::2])]
    return html.escape("".join(parts), quote=False).replace("\n", "<br>")
