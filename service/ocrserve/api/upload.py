"""Receives a document to disk, within the limits on size and time."""

import asyncio
import errno
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Request
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool

from ocrserve import metrics
from ocrserve.api.access import Owner, ThePipeline
from ocrserve.api.multipart import FILE_FIELD, FormSplitter, add_field
from ocrserve.errors import (
    BadRequest,
    EmptyFile,
    FileTooLarge,
    ImageTooLarge,
    InvalidOption,
    OcrError,
    Overloaded,
    PasswordRequired,
    StorageFull,
    TooManyPages,
    Unauthorized,
    UnreadableDocument,
    UnsupportedType,
    UploadTimeout,
    WrongPassword,
)
from ocrserve.options import Options
from ocrserve.settings import MEGABYTE, Settings

FORM_OVERHEAD = MEGABYTE
"""Room for a form's other fields, so that a file of exactly the limit gets in."""
WRITE_BYTES = MEGABYTE
MAX_FILENAME = 255

UPLOAD_ERRORS: tuple[type[OcrError], ...] = (
    *(BadRequest, Unauthorized, UploadTimeout, FileTooLarge, TooManyPages, ImageTooLarge),
    *(UnsupportedType, InvalidOption, EmptyFile, UnreadableDocument, PasswordRequired),
    *(WrongPassword, Overloaded, StorageFull),
)


@dataclass(frozen=True)
class Upload:
    path: Path
    """Removed when the reply has been sent."""
    size: int
    filename: str | None
    fields: dict[str, str]
    """From the query and the form."""


def file_too_large(settings: Settings) -> FileTooLarge:
    return FileTooLarge(
        f"The upload is over {settings.max_upload_mb} MiB. "
        "Split or compress it, or raise OCRSERVE_MAX_UPLOAD_MB."
    )


def clean_filename(name: str | None) -> str | None:
    """A label for the reply, never a path: without folders or control characters."""
    base = re.split(r"[/\\]", name or "")[-1]
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "", base)[:MAX_FILENAME] or None


async def body_chunks(request: Request, settings: Settings, limit: int) -> AsyncIterator[bytes]:
    """The request's body, refused as soon as it is too large or too slow."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise file_too_large(settings)
    clock = asyncio.get_running_loop().time
    deadline, received = clock() + settings.upload_timeout, 0
    stream = request.stream()
    while True:
        try:
            async with asyncio.timeout_at(min(deadline, clock() + settings.client_timeout)):
                chunk = await anext(stream, None)
        except TimeoutError:
            raise UploadTimeout("The upload stalled or was too slow. Send it again.") from None
        if chunk is None:
            return
        received += len(chunk)
        if received > limit:
            raise file_too_large(settings)
        yield chunk


async def write_chunks(chunks: AsyncIterator[bytes], path: Path, settings: Settings) -> int:
    """Write a document off the event loop, and give its size."""
    size, pending = 0, bytearray()
    try:
        with path.open("wb") as file:
            async for chunk in chunks:
                size += len(chunk)
                if size > settings.max_upload_bytes:
                    raise file_too_large(settings)
                pending += chunk
                if len(pending) >= WRITE_BYTES:
                    await run_in_threadpool(file.write, pending)
                    pending = bytearray()
            await run_in_threadpool(file.write, pending)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise StorageFull(
            "The disk for uploads is full. Try again later, or give OCRSERVE_SPOOL_DIR more room."
        ) from error
    return size


async def _receive(request: Request, pipeline: ThePipeline, _: Owner) -> AsyncIterator[Upload]:
    settings = pipeline.settings
    media_type, parameters = parse_options_header(request.headers.get("content-type", ""))
    is_form = media_type.lower() == b"multipart/form-data" and parameters.get(b"boundary")
    form = FormSplitter(parameters[b"boundary"]) if is_form else None
    limit = settings.max_upload_bytes + (FORM_OVERHEAD if form else 0)
    chunks = body_chunks(request, settings, limit)
    with pipeline.spool.file() as path:
        with metrics.STAGE_SECONDS.labels("upload").time():
            document = (form.feed(chunk) async for chunk in chunks) if form else chunks
            size = await write_chunks(document, path, settings)
        fields: dict[str, str] = {}
        filename: str | None = unquote(request.headers.get("x-filename", ""))
        if form:
            form.finish()
            fields, filename = form.fields, form.filename
        for name, value in request.query_params.multi_items():
            add_field(fields, name, value)
        yield Upload(path, size, clean_filename(filename), fields)


TheUpload = Annotated[Upload, Depends(_receive)]
"""The multipart field `file`, or else the raw body, whatever its Content-Type."""


def options_of(upload: Upload) -> Options:
    where = f"Send the document as the field {FILE_FIELD!r}, as in curl -F file=@scan.pdf."
    try:
        options = Options.parse(upload.fields)
    except InvalidOption as error:
        raise InvalidOption(f"{error} {where}") if not upload.size else error from None
    if not upload.size:
        raise EmptyFile(f"The upload is empty. {where}")
    return options


def upload_openapi() -> dict[str, Any]:
    """The `openapi_extra` of a route that takes a document and options, which it parses itself."""
    schema = Options.model_json_schema()
    options: dict[str, dict[str, Any]] = {}
    for name, field in schema["properties"].items():
        if reference := field.pop("$ref", None):
            field = {**schema["$defs"][reference.rpartition("/")[2]], **field}
        if choices := field.pop("anyOf", None):  # An option is absent, never null.
            field = {**choices[0], "description": field["description"]}
        options[name] = field
    document = {"type": "string", "format": "binary", "description": "A PDF or an image."}
    # Without defaults, or the docs page would send each option in the form and in the query.
    in_form = {
        name: {key: value for key, value in field.items() if key != "default"}
        for name, field in options.items()
    }
    form = {
        "type": "object",
        "required": [FILE_FIELD],
        "properties": {FILE_FIELD: document, **in_form},
        "additionalProperties": False,
    }
    return {
        "parameters": [
            {"name": name, "in": "query", "description": field["description"], "schema": field}
            for name, field in options.items()
        ],
        "requestBody": {
            "required": True,
            "content": {
                "multipart/form-data": {"schema": form},
                "application/octet-stream": {"schema": document},
            },
        },
    }
