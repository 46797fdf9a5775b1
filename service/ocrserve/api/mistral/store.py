"""Uploaded files in the shared blob store, and the signed tokens that name them.

`files/ID` is a file and `files/ID.json` its record; `files/owners/OWNER/ID` lists it for its owner.
"""

import asyncio
import hmac
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError

from ocrserve.errors import NotFound
from ocrserve.jobs import FILES_PREFIX, Blobs

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TOKEN = re.compile(rf"({_ID})\.([0-9]{{1,12}})\.([0-9a-f]{{64}})")
_NO_FILE = "No file has that id for this key. It may have been deleted or have expired: upload it."
_BAD_TOKEN = "The URL was not signed by this service. Get one from GET /v1/files/{file_id}/url."
_EXPIRED = "The signed URL has expired. Get a new one from GET /v1/files/{file_id}/url."
_RECORDS_AT_ONCE = 32


class StoredFile(BaseModel):
    version: Literal[1] = 1
    id: str
    owner: str
    filename: str
    size: int
    mimetype: str
    created_at: int
    expires_at: int


def new_id() -> str:
    """A version 7 UUID. These sort by time, so a list is paged without reading every record."""
    milliseconds = time.time_ns() // 1_000_000
    return str(uuid.UUID(f"{milliseconds:012x}7{uuid.uuid4().hex[13:]}"))


def _content_key(file_id: str) -> str:
    return f"{FILES_PREFIX}{file_id}"


def _record_key(file_id: str) -> str:
    return f"{FILES_PREFIX}{file_id}.json"


def _owner_prefix(owner: str) -> str:
    return f"{FILES_PREFIX}owners/{owner}/"


class FileStore:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    async def add(self, file: StoredFile, path: Path) -> None:
        """A file exists once its record does. Retention sweeps what a crash leaves before that."""
        await self._blobs.put_file(_content_key(file.id), path)
        await self._blobs.put_bytes(_record_key(file.id), file.model_dump_json().encode())
        await self._blobs.put_bytes(_owner_prefix(file.owner) + file.id, b"")

    async def get(self, owner: str, file_id: str) -> StoredFile:
        """Another key's file is as missing as one that never was."""
        file = await self._record(file_id)
        if file is None or file.owner != owner:
            raise NotFound(_NO_FILE)
        return file

    async def ids(self, owner: str) -> list[str]:
        """Newest first."""
        blobs = await self._blobs.list(_owner_prefix(owner))
        return sorted((blob.key.rpartition("/")[2] for blob in blobs), reverse=True)

    async def records(self, ids: list[str]) -> list[StoredFile]:
        """Without those that have gone since they were listed."""
        files: list[StoredFile | None] = []
        for start in range(0, len(ids), _RECORDS_AT_ONCE):
            files += await asyncio.gather(*map(self._record, ids[start : start + _RECORDS_AT_ONCE]))
        return [file for file in files if file]

    async def copy(self, file: StoredFile, path: Path) -> None:
        await self._blobs.get_file(_content_key(file.id), path)

    async def delete(self, file: StoredFile) -> None:
        """The record goes last, so that a deletion that failed halfway can be repeated."""
        await self._blobs.delete(_content_key(file.id), _owner_prefix(file.owner) + file.id)
        await self._blobs.delete(_record_key(file.id))

    async def sign(self, file: StoredFile, expires_at: int) -> str:
        return f"{file.id}.{expires_at}.{await self._signature(file.id, str(expires_at))}"

    async def redeem(self, token: str) -> StoredFile:
        if not (match := _TOKEN.fullmatch(token)):
            raise NotFound(_BAD_TOKEN)
        file_id, expires_at, signature = match.groups()
        if not hmac.compare_digest(signature, await self._signature(file_id, expires_at)):
            raise NotFound(_BAD_TOKEN)
        if int(expires_at) <= time.time():
            raise NotFound(_EXPIRED)
        if (file := await self._record(file_id)) is None:
            raise NotFound(_NO_FILE)
        return file

    async def _signature(self, file_id: str, expires_at: str) -> str:
        key = hmac.digest(await self._blobs.secret(), b"file urls 1", "sha256")
        return hmac.digest(key, f"{file_id}.{expires_at}".encode(), "sha256").hex()

    async def _record(self, file_id: str) -> StoredFile | None:
        if not re.fullmatch(_ID, file_id):
            return None
        # A record of a later version is another release's to serve.
        with suppress(NotFound, ValidationError):
            file = StoredFile.model_validate_json(await self._blobs.get_bytes(_record_key(file_id)))
            if file.expires_at > time.time():
                return file
            await self.delete(file)
        return None


async def _file_store(request: Request) -> FileStore:
    return FileStore(request.app.state.jobs.blobs)


TheStore = Annotated[FileStore, Depends(_file_store)]
