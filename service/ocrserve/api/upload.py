"""Receives a document to disk, within the limits on size and time."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from ocrserve import metrics
from ocrserve.api.access import Owner, ThePipeline
from ocrserve.api.multipart import FILE_FIELD, FormSplitter, add_field, boundary_of, decode
from ocrserve.errors import (
    BadRequest,
    EmptyFile,
    FileTooLarge,
    ImageTooLarge,
    InvalidOption,
    NotReady,
    OcrError,
    Overloaded,
    PasswordRequired,
    StorageFull,
    StorageUnavailable,
    TooManyPages,
    Unauthorized,
    UnreadableDocument,
    UnsupportedType,
    UploadTimeout,
    WrongPassword,
    storage_errors,
)
from ocrserve.options import Options
from ocrserve.pipeline import Pipeline
from ocrserve.settings import MEGABYTE, Settings

FORM_OVERHEAD = MEGABYTE
"""Room for a form's other fields, so that a file of exactly the limit gets in."""
WRITE_BYTES = MEGABYTE
MAX_FILENAME = 255
OPENING_BYTES = 4096
"""Enough of a body to tell a form by, and to hold any path that was sent in a file's place."""
COMPRESSIONS = {"gzip", "x-gzip", "deflate", "br", "zstd", "compress"}
"""Other values of Content-Encoding, such as `utf-8`, are mistakes that leave the body as it is."""
_PATH = re.compile(r"[^\x00-\x1f]*\.[A-Za-z]\w{1,4}")

UPLOAD_ERRORS: tuple[type[OcrError], ...] = (
    *(BadRequest, Unauthorized, UploadTimeout, FileTooLarge, TooManyPages, ImageTooLarge),
    *(UnsupportedType, InvalidOption, EmptyFile, UnreadableDocument, PasswordRequired),
    *(WrongPassword, Overloaded, NotReady, StorageUnavailable, StorageFull),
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
    encodings = re.findall(r"[\w-]+", request.headers.get("content-encoding", "").lower())
    if encoding := next((name for name in encodings if name in COMPRESSIONS), None):
        raise UnsupportedType(
            f"The body has Content-Encoding: {encoding}, which the service does not decode. "
            "Send it uncompressed."
        )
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
    with storage_errors(), path.open("wb") as file:
        async for chunk in chunks:
            size += len(chunk)
            if size > settings.max_upload_bytes:
                raise file_too_large(settings)
            pending += chunk
            if len(pending) >= WRITE_BYTES:
                await run_in_threadpool(file.write, pending)
                pending = bytearray()
        await run_in_threadpool(file.write, pending)
    return size


@asynccontextmanager
async def large_spool_file(pipeline: Pipeline) -> AsyncIterator[Path]:
    """Removed in a thread, since freeing hundreds of megabytes would stall the event loop."""
    with pipeline.spool.file() as path:
        try:
            yield path
        finally:
            with suppress(OSError):
                if path.exists():
                    await run_in_threadpool(path.unlink)


class _RequestBody:
    """A request's body, which is a form or else the document itself."""

    def __init__(self, request: Request, settings: Settings) -> None:
        self.form: FormSplitter | None = None
        self._headers = request.headers
        overhead = FORM_OVERHEAD * ("multipart" in self._headers.get("content-type", "").lower())
        self._chunks = body_chunks(request, settings, settings.max_upload_bytes + overhead)

    async def document(self) -> AsyncIterator[bytes]:
        opening = b""
        async for chunk in self._chunks:
            opening += chunk
            if len(opening) >= OPENING_BYTES:
                break
        if boundary := boundary_of(self._headers.get("content-type", ""), opening):
            self.form = FormSplitter(boundary, self._headers.get("user-agent", ""))
        yield self.form.feed(opening) if self.form else opening
        async for chunk in self._chunks:
            yield self.form.feed(chunk) if self.form else chunk
        if self.form:
            self.form.finish()


def _refuse_a_path(path: Path, size: int) -> None:
    if size < OPENING_BYTES and _PATH.fullmatch(decode(path.read_bytes()).strip()):
        raise UnsupportedType(
            "The upload is a file's name or URL, not its content. Send the file itself: with curl, "
            "put @ before the path, as in -F file=@scan.pdf or --data-binary @scan.pdf."
        )


async def _receive(request: Request, pipeline: ThePipeline, _: Owner) -> AsyncIterator[Upload]:
    body = _RequestBody(request, pipeline.settings)
    async with large_spool_file(pipeline) as path:
        with metrics.STAGE_SECONDS.labels("upload").time():
            size = await write_chunks(body.document(), path, pipeline.settings)
        _refuse_a_path(path, size)
        fields: dict[str, str] = {}
        filename: str | None = unquote(request.headers.get("x-filename", ""))
        if body.form:
            fields, filename = body.form.fields, body.form.filename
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
    # The docs page sends every field of a form, with a made-up value if it has no example. So the
    # options are listed in the query, and the form has only the one that a URL should not hold.
    form = {
        "type": "object",
        "description": "Any option may be a field of the form instead of a query parameter.",
        "required": [FILE_FIELD],
        "properties": {FILE_FIELD: document, "password": {**options["password"], "example": ""}},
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
