"""Local copies of the documents that this replica is reading."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from ocrserve.errors import NotFound
from ocrserve.ingest import Source
from ocrserve.jobs.records import Job, upload_key
from ocrserve.jobs.sealing import unseal
from ocrserve.pipeline import Lane, Pipeline
from ocrserve.storage.blobs import Blobs

MAX_IDLE = 4
"""Copies kept for jobs that are waiting for their next turn."""


@asynccontextmanager
async def local_copy(
    pipeline: Pipeline, blobs: Blobs, job_id: str, password: str | None
) -> AsyncIterator[Source]:
    with pipeline.spool.file() as path:
        try:
            await blobs.get_file(upload_key(job_id), path)
        except NotFound:
            raise NotFound(
                "The job's document is not in the store. Submit it again; if there are several "
                "replicas, give them all the same OCRSERVE_BLOB_URL."
            ) from None
        source = Source(path, password)
        try:
            yield source
        finally:
            await pipeline.ingestor.release(source)


@dataclass
class _Copy:
    lane: Lane = field(default_factory=lambda: Lane(background=True))
    fetching: asyncio.Lock = field(default_factory=asyncio.Lock)
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    source: Source | None = None
    users: int = 0


class Copies:
    def __init__(self, pipeline: Pipeline, blobs: Blobs) -> None:
        self._pipeline, self._blobs = pipeline, blobs
        self._copies: dict[str, _Copy] = {}

    @property
    def job_ids(self) -> set[str]:
        return set(self._copies)

    @asynccontextmanager
    async def open(self, job: Job) -> AsyncIterator[tuple[Source, Lane]]:
        copy = self._copies.pop(job.id, None) or _Copy()
        self._copies[job.id] = copy  # Last, as the one most recently used.
        copy.users += 1
        try:
            async with copy.fetching:
                if copy.source is None:
                    copy.source = await self._fetch(job, copy.cleanup)
            yield copy.source, copy.lane
        finally:
            copy.users -= 1
            idle = [job_id for job_id, kept in self._copies.items() if not kept.users]
            for job_id in idle[:-MAX_IDLE]:
                await self.drop(job_id)

    async def drop(self, job_id: str) -> None:
        """Removes the copy, unless a page is still using it."""
        if (copy := self._copies.get(job_id)) and not copy.users:
            del self._copies[job_id]
            await copy.cleanup.aclose()

    async def _fetch(self, job: Job, cleanup: AsyncExitStack) -> Source:
        password = job.sealed_password and unseal(await self._blobs.secret(), job.sealed_password)
        return await cleanup.enter_async_context(
            local_copy(self._pipeline, self._blobs, job.id, password)
        )
