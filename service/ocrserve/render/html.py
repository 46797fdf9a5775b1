"""Blocks as HTML. Every tag is written here; nothing read from a page passes through as markup."""

import base64
import hashlib
import re
from collections.abc import Iterable
from html import escape
from itertools import groupby, starmap

from ocrserve.document import Block, BlockType, Document, Page
from ocrserve.render import content
from ocrserve.render.maths import mathml
from ocrserve.render.table import read_table, write_table

_NUMBER = re.compile(r"([0-9]{1,9})[.)]")
_STYLE = """
:root { color-scheme: light dark; }
body { font: 1rem/1.55 system-ui, sans-serif; max-width: 50rem; margin: auto; padding: 1rem; }
section { overflow-wrap: break-word; }
section + section { border-top: 1px solid #8886; margin-top: 2rem; padding-top: 1rem; }
table { border-collapse: collapse; }
td, th { border: 1px solid #8888; padding: .25rem .5rem; }
mtd[columnalign=left] { text-align: left; }
mtd[columnalign=right] { text-align: right; }
img { max-width: 100%; }
figure, .table, .formula { margin: 1rem 0; }
pre, .table, .formula { overflow: auto hidden; }
pre { background: #8882; padding: .75rem; }
.caption, .footnote, .header, .footer { font-size: .875rem; }
.notice { border-left: .25rem solid #d97706; background: #d9770622; padding: .5rem .75rem; }
@media print { section + section { break-before: page; border: 0; } }
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = f"default-src 'none'; img-src data:; style-src 'sha256-{_STYLE_HASH}'"


def document_html(document: Document) -> str:
    """One page that needs no other file, runs no script and makes no request."""
    title = escape(content.printable(document.filename or "Document"))
    return (
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n"
        f"{''.join(map(_section, document.pages))}</body>\n</html>\n"
    )


def page_html(page: Page) -> str:
    """A fragment in which each block's element has `data-block`, its index in `page.blocks`."""
    parts: list[str] = []
    blocks = content.shown_blocks(page)
    for is_list, group in groupby(blocks, lambda entry: entry[1].type is BlockType.LIST_ITEM):
        if is_list:
            parts.append(_list(group))
        else:
            parts += starmap(_block, group)
    return "\n".join(parts)


def _section(page: Page) -> str:
    notice = content.page_notice(page)
    notice = notice and f'<p class="notice" role="note">{escape(notice)}</p>\n'
    return (
        f'<section id="page-{page.number}" aria-label="Page {page.number}" '
        f'data-status="{page.status}">\n{notice}{page_html(page)}\n</section>\n'
    )


def _element(tag: str, index: int, block: Block, body: str) -> str:
    return f'<{tag} class="{block.type}" data-block="{index}" dir="auto">{body}</{tag}>'


def _block(index: int, block: Block) -> str:
    match block.type:
        case BlockType.TITLE | BlockType.HEADING:
            tag, body = f"h{content.heading_level(block)}", _inline(block.content)
        case BlockType.TABLE:
            tag, body = "div", write_table(read_table(block.content), _inline)
        case BlockType.FORMULA:
            tag, body = "div", mathml(content.printable(block.content), display=True)
        case BlockType.CODE:
            tag, body = "pre", f"<code>{escape(content.printable(block.content))}</code>"
        case BlockType.FIGURE:
            embedded = block.image and content.DATA_URI.fullmatch(block.image)
            image = f'<img src="{block.image}" alt="Figure">' if embedded else ""
            tag, body = "figure", image + _inline(block.content)
        case _:
            tag, body = "p", _inline(block.content)
    return _element(tag, index, block, body)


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
        value = f' value="{int(number[1])}"' if number else ""
        text = item.content if number else f"{item.marker or ''} {item.content}"
        parts.append(f'<li class="{item.type}" data-block="{index}" dir="auto"{value}>')
        parts.append(_inline(text))
    return "".join(parts) + "".join(f"</li></{tag}>" for tag in reversed(lists))


def _inline(text: str) -> str:
    parts = content.split_maths(text.strip())
    parts[::2] = [escape(part, quote=False).replace("\n", "<br>") for part in parts[::2]]
    parts[1::2] = map(mathml, parts[1::2])
    return "".join(parts)
