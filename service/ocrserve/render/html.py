"""Blocks as HTML. Every tag is written here; nothing read from a page passes through as markup."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from ocrserve.document import Block, BlockType, Document, Page
from ocrserve.options import Margins
from ocrserve.render import content, links
from ocrserve.render.flow import JoinedBlock, Part, flow
from ocrserve.render.grid import html_rows
from ocrserve.render.margins import MarginFilter, shown_blocks
from ocrserve.render.maths import mathml
from ocrserve.render.outline import read_outline
from ocrserve.table import write_html

_NUMBER = re.compile(r"([1-9][0-9]{0,8})\.")
"""A marker that a browser would print the same way."""
_STYLE = """
:root { color-scheme: light dark; }
body { font: 1rem/1.55 system-ui, sans-serif; max-width: 50rem; margin: auto; padding: 1rem; }
section { overflow-wrap: break-word; }
section + section { border-top: 1px solid #8886; margin-top: 2rem; padding-top: 1rem; }
table { border-collapse: collapse; }
td, th { border: 1px solid #8888; padding: .25rem .5rem; }
mtd[columnalign=left] { text-align: -webkit-left; }
mtd[columnalign=right] { text-align: -webkit-right; }
li[data-marked] { list-style: none; }
img { max-width: 100%; }
figure, .table, .formula { margin: 1rem 0; }
pre, .table, section > :has(math) { overflow: auto hidden; }
pre { background: #8882; padding: .75rem; }
.caption, .footnote, .header, .footer { font-size: .875rem; }
.notice { border-left: .25rem solid #d97706; background: #d9770622; padding: .5rem .75rem; }
@media print { section + section { break-before: page; border: 0; } }
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'"


def document_html(document: Document, margins: Margins = Margins.AUTO) -> str:
    """One page that needs no other file, runs no script and makes no request."""
    return "".join(stream_html(document, margins))


def stream_html(document: Document, margins: Margins) -> Iterator[str]:
    title = escape(content.printable(document.filename or "Document"))
    yield (
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n"
    )
    closing = ""
    flowed = flow(document.pages, margins, read_outline(document.pages))
    for is_page, entries in groupby(flowed, lambda entry: isinstance(entry, Page)):
        if is_page:
            for page in entries:
                assert isinstance(page, Page)
                yield closing + _section_opening(page)
                closing = "\n</section>\n"
        else:
            yield from _passages(entry for entry in entries if isinstance(entry, JoinedBlock))
    yield f"{closing}</body>\n</html>\n"


def page_html(page: Page, margins: MarginFilter | None = None) -> str:
    """A fragment in which each block's element has `data-block`, its index in `page.blocks`.

    Without `margins`, headers and footers are left out.
    """
    parts = (Part(page, index, block) for index, block in shown_blocks(page, margins))
    return "".join(_passages(map(JoinedBlock, parts)))


def _section_opening(page: Page) -> str:
    notice = content.page_notice(page)
    notice = notice and f'<p class="notice" role="note">{escape(notice)}</p>\n'
    return (
        f'<section id="page-{page.number}" aria-label="Page {page.number}" '
        f'data-status="{page.status}">\n{notice}'
    )


def _passages(passages: Iterable[JoinedBlock]) -> Iterator[str]:
    gap = ""
    for kind, run in groupby(passages, lambda passage: passage.first.block.type):
        if kind is BlockType.LIST_ITEM:
            yield gap + _list((item.first.position, item.joined()) for item in run)
            gap = "\n"
            continue
        for passage in run:
            yield gap
            yield from _element(passage)
            gap = "\n"


def _element(passage: JoinedBlock) -> Iterator[str]:
    _, index, block = passage.first
    attributes = f'class="{block.type}" data-block="{index}" dir="auto"'
    if block.type is BlockType.TABLE:
        yield f"<div {attributes}><table>"
        yield from (_rows(part.block) for part in passage)
        yield "</table></div>"
    else:
        tag, body = _tag_and_body(passage.joined())
        yield f"<{tag} {attributes}>{body}</{tag}>"


def _rows(table: Block) -> str:
    cells, urls = links.mark_cells(table)
    return links.to_html(html_rows(write_html(cells, lambda cell: _inline(cell.text))), urls)


def _tag_and_body(block: Block) -> tuple[str, str]:
    match block.type:
        case BlockType.TITLE | BlockType.HEADING:
            return f"h{content.heading_level(block)}", _linked(block)
        case BlockType.FORMULA:
            return "div", mathml(content.printable(block.content), display=True)
        case BlockType.CODE:
            return "pre", f"<code>{escape(content.printable(block.content))}</code>"
        case BlockType.FIGURE:
            embedded = block.image and content.DATA_URI.fullmatch(block.image)
            image = f'<img src="{block.image}" alt="Figure">' if embedded else ""
            return "figure", image + _linked(block)
        case _:
            return "p", _linked(block)


def _list(items: Iterable[tuple[int, Block]]) -> str:
    parts: list[str] = []
    lists: list[str] = []
    for index, item in items:
        number = _NUMBER.fullmatch(item.marker or "")
        tag = "ol" if number else "ul"
        depth = content.list_depth(item, len(lists))
        while len(lists) > depth or (len(lists) == depth and lists[-1] != tag):
            parts.append(f"</li></{lists.pop()}>")
        if len(lists) == depth:
            parts.append("</li>")
        else:
            parts.append(f"<{tag}>")
            lists.append(tag)
        own = "" if number or not item.marker else f"{_inline(item.marker)} "
        more = f' value="{number[1]}"' if number else " data-marked" if own else ""
        parts.append(f'<li class="{item.type}" data-block="{index}" dir="auto"{more}>')
        parts.append(own + _linked(item))
    return "".join(parts) + "".join(f"</li></{tag}>" for tag in reversed(lists))


def _linked(block: Block) -> str:
    text, urls = links.mark(block)
    return links.to_html(_inline(text), urls)


def _inline(text: str) -> str:
    parts = content.split_maths(text.strip())
    parts[::2] = [escape(part, quote=False).replace("\n", "<br>") for part in parts[::2]]
    parts[1::2] = map(mathml, parts[1::2])
    return "".join(parts)
