"""PUT /process, which Open WebUI's external document loader calls."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from ocrserve import logs
from ocrserve.api.access import READS, Owner, ThePipeline
from ocrserve.api.disconnect import while_connected
from ocrserve.api.ocr import READING_ERRORS, Spill
from ocrserve.api.problems import documented, with_remedies
from ocrserve.api.replies import STATUS_HEADER
from ocrserve.api.streamed import StreamedDocument
from ocrserve.api.upload import TheUpload
from ocrserve.document import Document, PageStatus
from ocrserve.errors import (
    InvalidOption,
    Overloaded,
    PasswordRequired,
    Remedies,
    Timeout,
    TooManyPages,
)
from ocrserve.ingest import Source
from ocrserve.options import Margins, Options
from ocrserve.render import MarginFilter, join_markdown, page_markdown

_REMEDIES: Remedies = {
    TooManyPages: "Split the document, or raise OCRSERVE_MAX_PAGES.",
    Timeout: "Split the document, or raise OCRSERVE_REQUEST_TIMEOUT.",
    PasswordRequired: "Save a copy that has no password, and send that.",
    Overloaded: "Try again after Retry-After seconds.",
}

router = APIRouter(tags=["Open WebUI"])

_OPENAPI = {
    "parameters": [
        {
            "name": "X-Filename",
            "in": "header",
            "description": "The file's name, percent-encoded.",
            "schema": {"type": "string"},
        }
    ],
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    },
}


class PageMetadata(BaseModel):
    """Flat and never null, as vector stores need it."""

    page: int = Field(description="From 0.")
    page_label: int = Field(description="From 1.")
    total_pages: int
    file_name: str
    processing_engine: str
    ocr_status: PageStatus


class LoadedPage(BaseModel):
    page_content: str = Field(description="Markdown. A flagged page begins with a notice.")
    metadata: PageMetadata


def _write(document: Document) -> Iterator[bytes]:
    margins = MarginFilter(Margins.AUTO)
    yield b"["
    for index, page in enumerate(document.pages):
        loaded = LoadedPage(
            page_content=join_markdown([page], [page_markdown(page, margins)]),
            metadata=PageMetadata(
                page=page.number - 1,
                page_label=page.number,
                total_pages=document.page_count,
                file_name=document.filename or "",
                processing_engine=document.model,
                ocr_status=page.status,
            ),
        )
        yield (b"," if index else b"") + loaded.model_dump_json().encode()
    yield b"]"


@router.put(
    "/process",
    summary="Read a PDF or an image, as Open WebUI's external loader expects",
    dependencies=[with_remedies(_REMEDIES), *READS],
    openapi_extra=_OPENAPI,
    response_model=list[LoadedPage],
    responses=documented(*READING_ERRORS),
)
async def process(
    request: Request, pipeline: ThePipeline, owner: Owner, upload: TheUpload, spill: Spill
) -> Response:
    if upload.fields:
        raise InvalidOption("The form has fields, and this route takes no options. Use POST /ocr.")

    async def read() -> Document:
        async with pipeline.open(Source(upload.path), Options(), owner, words=False) as reading:
            request_id = logs.request_id.get() or ""
            return await reading.document(request_id, upload.filename, spill)

    document = await while_connected(request.receive, read())
    headers = {STATUS_HEADER: document.status.value}
    return StreamedDocument(_write, document, headers, "application/json")
