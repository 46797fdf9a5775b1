"""POST /ocr."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from ocrserve import logs
from ocrserve.api import early, stream
from ocrserve.api.access import READS, Owner, ThePipeline
from ocrserve.api.disconnect import while_connected
from ocrserve.api.problems import documented
from ocrserve.api.replies import document_openapi, document_response
from ocrserve.api.upload import (
    UPLOAD_ERRORS,
    TheUpload,
    large_spool_file,
    options_of,
    upload_openapi,
)
from ocrserve.errors import EngineFailed, InvalidOption, NoPageReadable, NotReady, Timeout
from ocrserve.ingest import Source
from ocrserve.options import Format

READING_ERRORS = (*UPLOAD_ERRORS, NoPageReadable, NotReady, EngineFailed, Timeout)

router = APIRouter(tags=["OCR"])


async def _until_replied() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


UntilReplied = Annotated[AsyncExitStack, Depends(_until_replied)]
"""Holds what a streamed reply needs after its route has returned."""


async def _spill(pipeline: ThePipeline) -> AsyncIterator[Path]:
    async with large_spool_file(pipeline) as path:
        yield path


Spill = Annotated[Path, Depends(_spill)]
"""Where a long document's pages are kept until its reply has been sent."""

_SUCCESS = document_openapi()
_SUCCESS["content"][stream.MEDIA_TYPE] = {"schema": {}}


@router.post(
    "/ocr",
    summary="Read a PDF or an image",
    dependencies=READS,
    openapi_extra=upload_openapi(),
    responses={200: _SUCCESS, **documented(*READING_ERRORS)},
)
async def ocr(
    request: Request,
    pipeline: ThePipeline,
    owner: Owner,
    upload: TheUpload,
    spill: Spill,
    until_replied: UntilReplied,
) -> Response:
    """The document is the multipart field `file`, or else the raw body, and is known by its bytes.

    Options are form fields or query parameters. Every page asked for has a result with a status.
    """
    options = options_of(upload)
    source, request_id = Source(upload.path, options.password), logs.request_id.get() or ""
    opened = partial(pipeline.open, source, options, owner, options.needs_words)
    if options.stream:
        if options.format is not Format.JSON:
            raise InvalidOption(
                "Invalid option 'stream': a stream is JSON lines, each with its page's Markdown. "
                "Leave out 'format' or 'stream'."
            )
        reading = await until_replied.enter_async_context(opened())
        lines = stream.reading_lines(
            reading, request_id, upload.filename, stream.page_lines(options)
        )
        return stream.NdjsonResponse(lines, len(reading.numbers))

    async def read() -> Response:
        async with opened() as reading:
            if early.is_worth_it(reading, options):
                writer = await until_replied.enter_async_context(
                    early.early_writer(pipeline.spool, options)
                )
                return await early.early_response(reading, writer, request_id, upload.filename)
            document = await reading.document(request_id, upload.filename, spill)
            return await document_response(pipeline, source, document, options.format, options)

    return await while_connected(request.receive, read())
