"""PUT /process, which Open WebUI's external document loader calls."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from ocrserve import logs
from ocrserve.api.access import READS, ThePipeline
from ocrserve.api.disconnect import while_connected
from ocrserve.api.ocr import READING_ERRORS
from ocrserve.api.problems import documented
from ocrserve.api.replies import STATUS_HEADER
from ocrserve.api.upload import TheUpload
from ocrserve.document import Document, PageStatus
from ocrserve.ingest import Source
from ocrserve.options import Options
from ocrserve.render import document_markdown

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


def _loaded(document: Document) -> list[LoadedPage]:
    return [
        LoadedPage(
            page_content=document_markdown([page]),
            metadata=PageMetadata(
                page=page.number - 1,
                page_label=page.number,
                total_pages=document.page_count,
                file_name=document.filename or "",
                processing_engine=document.model,
                ocr_status=page.status,
            ),
        )
        for page in document.pages
    ]


@router.put(
    "/process",
    summary="Read a PDF or an image, as Open WebUI's external loader expects",
    dependencies=READS,
    openapi_extra=_OPENAPI,
    responses=documented(*READING_ERRORS),
)
async def process(
    request: Request, response: Response, pipeline: ThePipeline, upload: TheUpload
) -> list[LoadedPage]:
    async def read() -> Document:
        async with pipeline.open(Source(upload.path), Options()) as reading:
            return await reading.document(logs.request_id.get() or "", upload.filename)

    document = await while_connected(request.receive, read())
    response.headers[STATUS_HEADER] = document.status.value
    return await run_in_threadpool(_loaded, document)
