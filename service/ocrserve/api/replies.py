"""A finished document as a reply, in the format that was asked for."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from ocrserve import metrics, render
from ocrserve.api.schemas import DocumentReply, document_json
from ocrserve.document import Document, DocumentStatus
from ocrserve.errors import PageError, UnreadableDocument
from ocrserve.ingest import Source
from ocrserve.options import Format
from ocrserve.pipeline import Pipeline

STATUS_HEADER = "X-OCR-Status"
MEDIA_TYPES = {
    Format.JSON: "application/json",
    Format.MARKDOWN: "text/markdown",
    Format.TEXT: "text/plain",
    Format.HTML: "text/html",
    Format.PDF: "application/pdf",
}
RENDERERS: dict[Format, Callable[[Document], str | bytes]] = {
    Format.JSON: document_json,
    Format.MARKDOWN: lambda document: render.document_markdown(document.pages),
    Format.TEXT: lambda document: render.document_text(document.pages),
    Format.HTML: lambda document: render.document_html(document),
}


def document_openapi() -> dict[str, Any]:
    """The 200 entry in the `responses` of a route that answers with `document_response`."""
    text = {"schema": {"type": "string"}}
    statuses = {"type": "string", "enum": [status.value for status in DocumentStatus]}
    return {
        "model": DocumentReply,
        "description": "The document, in the format asked for.",
        "headers": {STATUS_HEADER: {"schema": statuses}},
        "content": {kind: text for name, kind in MEDIA_TYPES.items() if name is not Format.JSON},
    }


class _SpooledFile(FileResponse):
    def __init__(self, path: Path, headers: dict[str, str], cleanup: ExitStack) -> None:
        super().__init__(path, headers=headers, media_type=MEDIA_TYPES[Format.PDF])
        self._cleanup = cleanup

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._cleanup.close()


async def _pdf_response(
    pipeline: Pipeline, source: Source, document: Document, headers: dict[str, str]
) -> Response:
    from ocrserve.pipeline.searchable import searchable_pdf

    with ExitStack() as cleanup:
        path = cleanup.enter_context(pipeline.spool.file())
        try:
            await searchable_pdf(pipeline.ingestor, source, pipeline.target, document.pages, path)
        except PageError as error:
            raise UnreadableDocument(
                f"The searchable PDF could not be written: {error.message} Try another format."
            ) from error
        stem = (document.filename or "document").rsplit(".", 1)[0]
        headers["Content-Disposition"] = f"inline; filename*=utf-8''{quote(stem, safe='')}.pdf"
        return _SpooledFile(path, headers, cleanup.pop_all())


async def document_response(
    pipeline: Pipeline, source: Source | None, document: Document, format: Format
) -> Response:
    """`source` is needed only for a searchable PDF."""
    headers = {STATUS_HEADER: document.status.value}
    with metrics.STAGE_SECONDS.labels("render").time():
        if format is Format.PDF:
            assert source is not None
            return await _pdf_response(pipeline, source, document, headers)
        body = await run_in_threadpool(RENDERERS[format], document)
    return Response(body, headers=headers, media_type=MEDIA_TYPES[format])
