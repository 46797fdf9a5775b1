"""The stored files, as a dependency of a route."""

from typing import Annotated

from fastapi import Depends, Request

from ocrserve.storage.files import FileStore, StoredFile, new_id

__all__ = ["FileStore", "StoredFile", "TheStore", "new_id"]


async def _file_store(request: Request) -> FileStore:
    return FileStore(request.app.state.jobs.blobs)


TheStore = Annotated[FileStore, Depends(_file_store)]
