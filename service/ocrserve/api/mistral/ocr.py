"""POST /v1/ocr."""

import json
import re
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from ocrserve import logs, metrics
from ocrserve.api.access import READS, Owner, ThePipeline
from ocrserve.api.disconnect import while_connected
from ocrserve.api.mistral import data_uri
from ocrserve.api.mistral.files import SIGNED_PATH
from ocrserve.api.mistral.reply import OcrResponse, write_response
from ocrserve.api.mistral.request import FileId, OcrRequest, request_openapi, url_of
from ocrserve.api.mistral.store import FileStore, TheStore
from ocrserve.api.ocr import READING_ERRORS, Spill
from ocrserve.api.problems import documented
from ocrserve.api.replies import STATUS_HEADER
from ocrserve.api.streamed import StreamedDocument
from ocrserve.api.upload import body_chunks, write_chunks
from ocrserve.document import Document
from ocrserve.errors import InvalidOption, NotFound, StorageUnavailable
from ocrserve.ingest import Source
from ocrserve.options import Options
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings

# The host is not looked at: the signature shows that a URL is ours, behind whatever proxy.
_SIGNED_URL = re.compile(rf"/v1{SIGNED_PATH}([^/?#]+)$")
_NOT_FETCHED = (
    "Invalid option 'document': this service never fetches URLs. Send the file as a base64 data "
    "URI (data:application/pdf;base64,...), or upload it to /v1/files and give its id or its "
    "signed URL."
)

router = APIRouter()


def _refuse_options_in_query(request: Request) -> None:
    """Other parameters are a gateway's own, but to ignore one of these would mislead."""
    for name in request.query_params:
        if name in Options.model_fields or name in OcrRequest.model_fields:
            raise InvalidOption(
                f"Unknown option {name!r}: this route takes Mistral's options, in its JSON body. "
                "Put it there, or use POST /ocr."
            )


async def _inline_bytes(base64: str) -> AsyncIterator[bytes]:
    escaped = json.dumps(base64)[1:-1].encode()
    yield await run_in_threadpool(data_uri.Base64Decoder().decode, escaped, True)


async def _receive(
    request: Request, settings: Settings, store: FileStore, owner: str, path: Path
) -> OcrRequest:
    """Gives the request, and leaves its document at `path`."""
    limit = int(settings.max_upload_bytes * data_uri.GROWTH) + data_uri.MAX_REST_BYTES
    splitter = data_uri.BodySplitter()
    await write_chunks(splitter.decoded(body_chunks(request, settings, limit)), path, settings)
    body = await run_in_threadpool(OcrRequest.parse, bytes(splitter.rest))
    if isinstance(body.document, FileId):
        await store.copy(await store.get(owner, body.document.file_id), path)
    elif head := data_uri.HEAD.match(url := url_of(body.document)):
        if (base64 := url[head.end() :]) != splitter.marker:  # Another field's was taken out.
            await write_chunks(_inline_bytes(base64), path, settings)
    elif signed := _SIGNED_URL.search(url):
        await store.copy(await store.redeem(signed[1]), path)
    else:
        raise InvalidOption(_NOT_FETCHED)
    return body


async def _read(
    pipeline: Pipeline, path: Path, body: OcrRequest, owner: str, spill: Path
) -> Document:
    try:
        async with pipeline.open(Source(path), body.options, owner, words=False) as reading:
            return await reading.document(logs.request_id.get() or "", None, spill)
    except InvalidOption:  # Its own words count pages from 1.
        raise InvalidOption(
            "Invalid option 'pages': it goes past the document's last page. Pages count from 0; "
            "leave the option out to read them all."
        ) from None


@router.post(
    "/ocr",
    summary="Read a PDF or an image, as Mistral's OCR API does",
    operation_id="mistral_ocr",
    dependencies=READS,
    openapi_extra=request_openapi(),
    response_model=OcrResponse,
    responses=documented(*READING_ERRORS, NotFound, StorageUnavailable),
)
async def ocr(
    request: Request, pipeline: ThePipeline, store: TheStore, owner: Owner, spill: Spill
) -> Response:
    """A page that failed or may be incomplete begins with a notice, and has a `status`."""
    _refuse_options_in_query(request)
    with pipeline.spool.file() as path:
        with metrics.STAGE_SECONDS.labels("upload").time():
            body = await _receive(request, pipeline.settings, store, owner, path)
        size = path.stat().st_size
        document = await while_connected(request.receive, _read(pipeline, path, body, owner, spill))
    headers = {STATUS_HEADER: document.status.value}
    write = partial(write_response, request=body, size=size)
    return StreamedDocument(write, document, headers, "application/json")
