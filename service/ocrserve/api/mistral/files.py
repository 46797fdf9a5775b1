"""The /v1/files routes: upload a document once, and then name it by its id or a signed URL."""

import time
from contextlib import AsyncExitStack
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, ValidationError

from ocrserve import office
from ocrserve.api.access import STORES, Owner, ThePipeline
from ocrserve.api.mistral.store import TheStore
from ocrserve.api.multipart import FILE_FIELD
from ocrserve.api.ocr import UntilReplied
from ocrserve.api.problems import documented
from ocrserve.api.upload import UPLOAD_ERRORS, TheUpload
from ocrserve.errors import (
    InvalidOption,
    NotFound,
    Overloaded,
    StorageFull,
    StorageUnavailable,
    Unauthorized,
)
from ocrserve.ingest import Source
from ocrserve.pipeline import Pipeline
from ocrserve.storage.files import FileStore, StoredFile, new_id

SIGNED_PATH = "/signed/"
HOUR = 3600
DAY = 24 * HOUR
USUAL_URL_HOURS, MAX_URL_HOURS = 24, 168
USUAL_PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000
BINARY = "application/octet-stream"
_MIMETYPES = {"pdf": "application/pdf", "jpeg2000": "image/jp2", **office.MEDIA_TYPES}
_FILE_ERRORS = (Unauthorized, NotFound, InvalidOption, StorageUnavailable)
_CONTENT: dict[int | str, dict[str, Any]] = {
    200: {"description": "The file.", "content": {BINARY: {"schema": {"format": "binary"}}}}
}

router = APIRouter()


class FileForm(BaseModel):
    purpose: Literal["ocr"] = "ocr"
    expiry: int | None = Field(
        None, ge=1, description="Hours to keep it, if fewer than the service's retention."
    )


class FileObject(BaseModel):
    id: str
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    expires_at: int
    filename: str
    mimetype: str
    purpose: Literal["ocr"] = "ocr"
    sample_type: Literal["ocr_input"] = "ocr_input"
    source: Literal["upload"] = "upload"
    deleted: Literal[False] = False

    @classmethod
    def of(cls, file: StoredFile) -> Self:
        return cls(**dict(file), bytes=file.size)


class FileList(BaseModel):
    object: Literal["list"] = "list"
    data: list[FileObject]
    total: int


class FileFilter(BaseModel):
    page: int = Field(0, ge=0)
    page_size: int = Field(USUAL_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)
    search: str = Field("", description="A part of the file's name.")
    purpose: list[str] = []
    sample_type: list[str] = []
    source: list[str] = []
    mimetypes: list[str] = []

    @property
    def narrows(self) -> bool:
        return any([self.search, self.purpose, self.sample_type, self.source, self.mimetypes])

    def admits(self, file: FileObject) -> bool:
        choices = (
            (file.purpose, self.purpose),
            (file.sample_type, self.sample_type),
            (file.source, self.source),
            (file.mimetype, self.mimetypes),
        )
        named = self.search.casefold() in file.filename.casefold()
        return named and all(value in wanted for value, wanted in choices if wanted)


class DeletedFile(BaseModel):
    id: str
    object: Literal["file"] = "file"
    deleted: Literal[True] = True


class SignedUrl(BaseModel):
    url: str


def _form_openapi() -> dict[str, Any]:
    schema = FileForm.model_json_schema()
    expiry = schema["properties"]["expiry"]
    schema["properties"] |= {
        "expiry": {**expiry["anyOf"][0], "description": expiry["description"]},
        FILE_FIELD: {"type": "string", "format": "binary", "description": "A PDF or an image."},
    }
    content = {"multipart/form-data": {"schema": schema | {"required": [FILE_FIELD]}}}
    return {"requestBody": {"required": True, "content": content}}


@router.post(
    "/files",
    summary="Store a PDF or an image",
    dependencies=STORES,
    openapi_extra=_form_openapi(),
    responses=documented(*UPLOAD_ERRORS, StorageUnavailable),
)
async def upload_file(
    pipeline: ThePipeline, store: TheStore, owner: Owner, upload: TheUpload
) -> FileObject:
    """Only the key that stored a file can see it. One that cannot be opened is refused now."""
    try:
        form = FileForm.model_validate({k: v for k, v in upload.fields.items() if v})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidOption(f"Invalid option {problem['loc'][0]!r}: {problem['msg']}.") from None
    source = Source(upload.path)
    try:
        office_kind = await pipeline.office.kind_of(upload.path)
        kind = office_kind or (await pipeline.ingestor.inspect(source)).kind
    finally:
        await pipeline.ingestor.release(source)
    now, retention = int(time.time()), pipeline.settings.retention_days * DAY
    file = StoredFile(
        id=new_id(),
        owner=owner,
        filename=upload.filename or "document",
        size=upload.size,
        mimetype=_MIMETYPES.get(kind, f"image/{kind}"),
        created_at=now,
        expires_at=now + int(min(retention, form.expiry * HOUR if form.expiry else retention)),
    )
    await store.add(file, upload.path)
    return FileObject.of(file)


@router.get(
    "/files",
    summary="List your files, newest first",
    responses=documented(Unauthorized, InvalidOption, StorageUnavailable),
)
async def list_files(
    store: TheStore, owner: Owner, wanted: Annotated[FileFilter, Query()]
) -> FileList:
    ids = await store.ids(owner)
    if wanted.narrows:
        ids = [file.id for file in await store.records(ids) if wanted.admits(FileObject.of(file))]
    start = wanted.page * wanted.page_size
    files = await store.records(ids[start : start + wanted.page_size])
    return FileList(data=[FileObject.of(file) for file in files], total=len(ids))


@router.get("/files/{file_id}", summary="Describe a file", responses=documented(*_FILE_ERRORS))
async def retrieve_file(store: TheStore, owner: Owner, file_id: str) -> FileObject:
    return FileObject.of(await store.get(owner, file_id))


@router.delete("/files/{file_id}", summary="Erase a file", responses=documented(*_FILE_ERRORS))
async def delete_file(store: TheStore, owner: Owner, file_id: str) -> DeletedFile:
    await store.delete(await store.get(owner, file_id))
    return DeletedFile(id=file_id)


@router.get(
    "/files/{file_id}/url", summary="Sign a URL for a file", responses=documented(*_FILE_ERRORS)
)
async def sign_url(
    request: Request,
    store: TheStore,
    owner: Owner,
    file_id: str,
    expiry: Annotated[int, Query(ge=1, le=MAX_URL_HOURS, description="Hours.")] = USUAL_URL_HOURS,
) -> SignedUrl:
    """Whoever holds the URL can read the file until it expires, on any replica."""
    token = await store.sign(await store.get(owner, file_id), int(time.time()) + expiry * HOUR)
    return SignedUrl(url=f"{request.base_url}v1{SIGNED_PATH}{token}")


class _WholeFile(FileResponse):
    """Ignores Range, whose errors would not be problem details."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await super().__call__({**scope, "headers": []}, receive, send)


async def _content(
    pipeline: Pipeline, store: FileStore, file: StoredFile, until_replied: AsyncExitStack
) -> FileResponse:
    until_replied.enter_context(pipeline.admission.request(file.owner))
    path = until_replied.enter_context(pipeline.spool.file())
    await store.copy(file, path)
    headers = {
        "Content-Disposition": f"attachment; filename*=utf-8''{quote(file.filename, safe='')}",
        "Cache-Control": "no-store",
        "Accept-Ranges": "none",
    }
    return _WholeFile(path, headers=headers, media_type=BINARY)


@router.get(
    "/files/{file_id}/content",
    summary="Download a file",
    response_class=FileResponse,
    responses=_CONTENT | documented(*_FILE_ERRORS, Overloaded, StorageFull),
)
async def download_file(
    pipeline: ThePipeline, store: TheStore, owner: Owner, file_id: str, until_replied: UntilReplied
) -> FileResponse:
    return await _content(pipeline, store, await store.get(owner, file_id), until_replied)


@router.get(
    SIGNED_PATH + "{token}",
    summary="Download a file by its signed URL, with no key",
    response_class=FileResponse,
    responses=_CONTENT
    | documented(NotFound, InvalidOption, Overloaded, StorageUnavailable, StorageFull),
)
async def download_signed(
    pipeline: ThePipeline, store: TheStore, token: str, until_replied: UntilReplied
) -> FileResponse:
    return await _content(pipeline, store, await store.redeem(token), until_replied)
