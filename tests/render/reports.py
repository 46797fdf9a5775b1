"""Small documents, written through `render.write`. Each also checks the early JSON."""

import io
import json
from dataclasses import replace

from ocrserve.document import Block, BlockType, Document, Page, PageStatus
from ocrserve.options import Options
from ocrserve.render import write
from ocrserve.render.json_reply import EarlyJson

HEADER = ("Item", "Qty", "Amount")
ROWS = [(f"Part {name}", str(n + 1), f"{n + 10},90") for n, name in enumerate("ABCDEFGH")]


def table(*rows, box=(0.1, 0.1, 0.9, 0.4), **more):
    body = "".join(f"<tr>{''.join(f'<td>{text}</td>' for text in row)}</tr>" for row in rows)
    return Block(BlockType.TABLE, f"<table>{body}</table>", (box,), **more)


def block(content, kind="text", box=(0.1, 0.1, 0.9, 0.4), **more):
    return Block(BlockType(kind), content, (box,), **more)


def page(number, *blocks, status="ok", **more):
    return Page(number, PageStatus(status), 1000, 1400, blocks=blocks, **more)


def pages(*contents):
    return tuple(page(number, *blocks) for number, blocks in enumerate(contents, start=1))


def written_early(document, **options):
    writer = EarlyJson(Options(**options), io.BytesIO(), io.BytesIO())
    writer.take(iter(document.pages))
    return b"".join(writer.write(replace(document, pages=writer.outline.pages)))


def written(pages, format, **options):
    document = Document("id", "model", "a.pdf", len(pages), pages, 1.0)
    body = b"".join(write(document, Options(format=format, **options)))
    assert written_early(document, **options) == b"".join(write(document, Options(**options)))
    if format in ("json", "chunks"):
        return json.loads(body)
    return body if format == "xlsx" else body.decode()
