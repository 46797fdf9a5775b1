"""Local copies of the documents that this replica is reading."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from ocrserve.errors import NotFound, StorageFull, StorageUnavailable, storage_errors
from ocrserve.ingest import Source
from ocrserve.jobs.records import Job, upload_key
from ocrserve.jobs.sealing import unseal
from ocrserve.pipeline import Lane, Pipeline
from ocrserve.storage import Blobs

IDLE_UPLOADS = 10
"""Copies that wait for their job's next turn may take the room of so many largest uploads."""
MISSING_SECONDS = 5
"""How long the right store must lack an upload before its pages fail. A store that is being
emptied or restored can have its marker and not yet the upload."""


async def fetch_upload(blobs: Blobs, job_id: str, path: Path) -> None:
    try:
        await blobs.get_file(upload_key(job_id), path)
    except NotFound:
        raise NotFound(
            "The job's document is not in the store. Submit it again, and keep other programs "
            "from deleting what is at OCRSERVE_BLOB_URL."
        ) from None


class LocalCopy:
    """A place in the spool, which is filled only once a page has its slot."""

    def __init__(self, job: Job, path: Path, cleanup: ExitStack) -> None:
        self.job_id, self.cleanup = job.id, cleanup
        self.source = Source(path)
        self.lane = Lane(background=True, owner=job.owner)
        self.fetching = asyncio.Lock()
        self.users = self.size = self.fetches = 0
        self.missing_since: float | None = None

    @property
    def exists(self) -> bool:
        return os.path.exists(self.source.path)


class Copies:
    def __init__(self, pipeline: Pipeline, blobs: Blobs) -> None:
        self._pipeline, self._blobs = pipeline, blobs
        self._copies: dict[str, LocalCopy] = {}

    @property
    def job_ids(self) -> set[str]:
        return set(self._copies)

    @asynccontextmanager
    async def open(self, job: Job) -> AsyncIterator[LocalCopy]:
        if (copy := self._copies.get(job.id)) is None:
            cleanup = ExitStack()
            path = cleanup.enter_context(self._pipeline.spool.file())
            copy = self._copies[job.id] = LocalCopy(job, path, cleanup)
        copy.users += 1
        try:
            if job.sealed_password and copy.source.password is None:
                async with self._unless_briefly_missing(copy):
                    secret = await self._blobs.secret(create=False)
                copy.source = Source(copy.source.path, unseal(secret, job.sealed_password))
            yield copy
        finally:
            copy.users -= 1
            # The newest goes. Jobs take turns, so the oldest is the one that is needed next.
            if copy.size and (job.pages_total - job.pages_done == 1 or not self._idle_ones_fit()):
                await self.drop(job.id)

    async def fill(self, copy: LocalCopy) -> None:
        """Fetches the upload, unless it is there already."""
        async with copy.fetching:
            if copy.exists:
                return
            try:
                with self._pipeline.spool.file() as arriving:
                    async with self._unless_briefly_missing(copy):
                        await fetch_upload(self._blobs, copy.job_id, arriving)
                    with storage_errors():
                        copy.size = arriving.stat().st_size
                        arriving.replace(copy.source.path)
            except StorageFull:
                for job_id in self.job_ids:
                    await self.drop(job_id)
                raise
            copy.fetches, copy.missing_since = copy.fetches + 1, None

    async def drop(self, job_id: str) -> None:
        """Removes the copy, unless a page is still using it."""
        if (copy := self._copies.get(job_id)) and not copy.users:
            del self._copies[job_id]
            with copy.cleanup:
                await self._pipeline.ingestor.release(copy.source)

    def note_outage(self) -> None:
        """An upload that was missing before an outage may be back after it."""
        for copy in self._copies.values():
            copy.missing_since = None

    def _idle_ones_fit(self) -> bool:
        idle = sum(copy.size for copy in self._copies.values() if not copy.users)
        return idle <= IDLE_UPLOADS * self._pipeline.settings.max_upload_bytes

    @asynccontextmanager
    async def _unless_briefly_missing(self, copy: LocalCopy) -> AsyncIterator[None]:
        try:
            yield
        except NotFound as error:
            since = copy.missing_since = copy.missing_since or time.monotonic()
            # With no marker yet, we cannot know that this is the right store.
            if self._blobs.marker is None or time.monotonic() - since < MISSING_SECONDS:
                raise StorageUnavailable(error.detail) from None
            raise
        except StorageUnavailable:
            self.note_outage()
            raise
