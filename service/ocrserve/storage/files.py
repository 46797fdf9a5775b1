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
from typing import Literal

from pydantic import BaseModel, ValidationError

from ocrserve.errors import NotFound
from ocrserve.storage.blobs import Blobs

FILES_PREFIX = "files/"
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_RECORD_KEY = re.compile(rf"{FILES_PREFIX}({_ID})\.json")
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


def _signature(secret: bytes, file_id: str, expires_at: str) -> str:
    key = hmac.digest(secret, b"file urls 1", "sha256")
    return hmac.digest(key, f"{file_id}.{expires_at}".encode(), "sha256").hex()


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
        signature = _signature(await self._blobs.secret(), file.id, str(expires_at))
        return f"{file.id}.{expires_at}.{signature}"

    async def redeem(self, token: str) -> StoredFile:
        if not (match := _TOKEN.fullmatch(token)):
            raise NotFound(_BAD_TOKEN)
        file_id, expires_at, signature = match.groups()
        try:
            secret = await self._blobs.secret(create=False)
        except NotFound:
            raise NotFound(_BAD_TOKEN) from None
        if not hmac.compare_digest(signature, _signature(secret, file_id, expires_at)):
            raise NotFound(_BAD_TOKEN)
        if int(expires_at) <= time.time():
            raise NotFound(_EXPIRED)
        if (file := await self._record(file_id)) is None:
            raise NotFound(_NO_FILE)
        return file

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


class FileSweeper:
    """Erases files once they expire, whether or not anyone asks for them again."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs, self._files = blobs, FileStore(blobs)
        self._expiries: dict[str, int] = {}
        """Records never change, so each is read once, and once more when its time has come."""

    async def sweep(self, retention: float) -> None:
        found, now = await self._blobs.list(FILES_PREFIX), time.time()
        # By age too, for what a crash left without a record and for a shortened retention.
        await self._blobs.delete(*(blob.key for blob in found if blob.modified < now - retention))
        ids = [match[1] for blob in found if (match := _RECORD_KEY.fullmatch(blob.key))]
        known = {id: self._expiries[id] for id in ids if self._expiries.get(id, 0) > now}
        # Reading an expired record erases its file.
        unexpired = await self._files.records([id for id in ids if id not in known])
        self._expiries = known | {file.id: file.expires_at for file in unexpired}
