"""A finished document as a reply, in the format that was asked for."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import FileResponse
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from ocrserve import metrics, render
from ocrserve.api.schemas import ChunksReply, DocumentReply, document_json
from ocrserve.api.streamed import StreamedDocument
from ocrserve.document import Document, DocumentStatus
from ocrserve.errors import BadRequest, OcrError, PageError, RangeNotSatisfiable, UnreadableDocument
from ocrserve.ingest import Source
from ocrserve.options import Format, Options
from ocrserve.pipeline import Pipeline
from ocrserve.render import MEDIA_TYPES as MEDIA_TYPES

STATUS_HEADER = "X-OCR-Status"
WARNINGS_HEADER = "X-OCR-Warnings"
"""The codes of warnings about the file as a whole."""

RENDERERS: dict[Format, Callable[[Document], str | bytes]] = {
    Format.JSON: document_json,
    Format.MARKDOWN: lambda document: render.document_markdown(document.pages),
    Format.TEXT: lambda document: render.document_text(document.pages),
    Format.HTML: lambda document: render.document_html(document),
}
"""Each holds a whole document in memory. The routes use `render.write`, which does not."""
_BINARY = (Format.PDF, Format.XLSX)


def document_openapi() -> dict[str, Any]:
    """The 200 entry in the `responses` of a route that answers with `document_response`."""
    text, binary = {"type": "string"}, {"type": "string", "format": "binary"}
    statuses = {"type": "string", "enum": [status.value for status in DocumentStatus]}
    return {
        "model": DocumentReply | ChunksReply,
        "description": "The document, in the format asked for.",
        "headers": {
            STATUS_HEADER: {"schema": statuses},
            WARNINGS_HEADER: {"schema": text, "description": "Codes, separated by commas."},
            "Content-Disposition": {"schema": text},
        },
        "content": {
            kind: {"schema": binary if format in _BINARY else text}
            for format, kind in MEDIA_TYPES.items()
            if kind != MEDIA_TYPES[Format.JSON]
        },
    }


def document_headers(document: Document, format: Format) -> dict[str, str]:
    stem = (document.filename or "").rsplit(".", 1)[0] or "document"
    name = stem + render.SUFFIXES[format]
    # `curl -OJ` reads only the plain name, and browsers prefer the encoded one.
    plain = re.sub(r"[^\w ().,+-]", "_", name, flags=re.ASCII)
    how = "attachment" if format is Format.XLSX else "inline"
    disposition = f"{how}; filename=\"{plain}\"; filename*=utf-8''{quote(name, safe='')}"
    return {STATUS_HEADER: document.status.value, "Content-Disposition": disposition}


class _SpooledFile(FileResponse):
    def __init__(
        self, path: Path, headers: dict[str, str], cleanup: ExitStack, ranges: bool
    ) -> None:
        headers = headers | {"Accept-Ranges": "bytes" if ranges else "none"}
        super().__init__(path, headers=headers, media_type=MEDIA_TYPES[Format.PDF])
        self._cleanup, self._ranges = cleanup, ranges

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal: Message = {}

        async def send_unless_refused(message: Message) -> None:
            # Starlette answers a bad range in plain text, and our errors are problem details.
            if message.get("status", 0) >= BadRequest.status:
                refusal.update(message)
            if not refusal:
                await send(message)

        with self._cleanup:
            asked = scope if self._ranges else {**scope, "headers": []}
            await super().__call__(asked, receive, send_unless_refused)
        if refusal:
            raise _range_error(refusal)


def _range_error(refusal: Message) -> OcrError:
    if refusal["status"] != RangeNotSatisfiable.status:
        return BadRequest("The Range header is malformed. Write it as in bytes=1000-.")
    error = RangeNotSatisfiable(
        "The range starts at or past the end of the file. A resumed download is then complete."
    )
    error.headers = {"Content-Range": Headers(raw=refusal["headers"])["content-range"]}
    return error


async def write_pdf(
    pipeline: Pipeline, source: Source, document: Document, path: Path
) -> dict[str, str]:
    """Writes the searchable PDF, and gives the headers that go with it."""
    from ocrserve.pipeline.searchable import searchable_pdf

    try:
        with metrics.STAGE_SECONDS.labels("render").time():
            warnings = await searchable_pdf(
                pipeline.ingestor, source, pipeline.target, document.pages, path
            )
    except PageError as error:
        raise UnreadableDocument(
            f"The searchable PDF could not be written: {error.message} Try another format."
        ) from error
    return {WARNINGS_HEADER: ",".join(each.code for each in warnings)} if warnings else {}


def pdf_response(
    path: Path,
    document: Document,
    headers: Mapping[str, str],
    cleanup: ExitStack,
    ranges: bool = False,
) -> Response:
    """Closes `cleanup` once sent. Allow `ranges` only where every fetch gives the same bytes."""
    return _SpooledFile(
        path, {**document_headers(document, Format.PDF), **headers}, cleanup, ranges
    )


async def document_response(
    pipeline: Pipeline,
    source: Source | None,
    document: Document,
    format: Format,
    options: Options | None = None,
) -> Response:
    """`source` is needed only for a searchable PDF.

    Any other format is written as it is sent, so the document's pages must last until then.
    """
    if format is not Format.PDF:
        options = (options or Options()).model_copy(update={"format": format})
        write = partial(render.write, options=options)
        return StreamedDocument(
            write, document, document_headers(document, format), MEDIA_TYPES[format]
        )
    assert source is not None
    with ExitStack() as cleanup:
        path = cleanup.enter_context(pipeline.spool.file())
        headers = await write_pdf(pipeline, source, document, path)
        return pdf_response(path, document, headers, cleanup.pop_all())
