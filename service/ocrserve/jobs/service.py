"""The way in to jobs: submit, look up, wait for, fetch and delete."""

import asyncio
import hashlib
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from ocrserve import metrics
from ocrserve.document import Document
from ocrserve.errors import (
    IdempotencyConflict,
    JobNotFinished,
    NoPageReadable,
    NotFound,
    OcrError,
    Overloaded,
    StorageFull,
)
from ocrserve.ingest import Source
from ocrserve.jobs import records, retention
from ocrserve.jobs.copies import fetch_upload
from ocrserve.jobs.maintenance import Maintenance
from ocrserve.jobs.records import Job, JobStatus, results_prefix, upload_key
from ocrserve.jobs.results import StoredDocument, StoredPages
from ocrserve.jobs.sealing import seal
from ocrserve.options import Options
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings
from ocrserve.storage import Blobs

DRAIN_CHECK_SECONDS = 0.25
_NO_SUCH_JOB = (
    "There is no such job. It may have expired, been deleted, or been made with another API key."
)

for _status in (JobStatus.SUCCEEDED, JobStatus.FAILED, JobStatus.CANCELLED):
    metrics.JOBS_FINISHED.labels(_status.value)


class RenderedPdf(NamedTuple):
    version: str | None
    """Names these very bytes on every replica. None if they could not be kept."""
    warnings: str
    """Their codes, separated by commas."""


def _fingerprint(path: Path, options: Options) -> str:
    """Without the password, which could otherwise be guessed from it."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(records.options_for_fingerprint(options).encode())
    return digest.hexdigest()


class Jobs:
    """Any call can raise StorageUnavailable or StorageFull. `blobs` needs no database."""

    def __init__(self, settings: Settings, pipeline: Pipeline) -> None:
        self.blobs = Blobs(settings)
        self._settings, self._pipeline = settings, pipeline
        self._rendering: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._maintenance = Maintenance(settings, pipeline, self.blobs)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enters at once, whether or not the database and the store can be reached."""
        try:
            async with self._maintenance.running():
                yield
        finally:
            self.blobs.close()

    async def submit(
        self, owner: str, path: Path, filename: str | None, options: Options, key: str | None
    ) -> Job:
        """Returns once the job is durable. An idempotency `key` may give an earlier job."""
        job = await self._draft(owner, path, filename, options, key)
        ledger = await self._maintenance.ledger()
        if earlier := await ledger.admit(job):
            return earlier
        await self._maintenance.require_store(storing=True)
        if options.password:
            job = replace(job, sealed_password=seal(await self.blobs.secret(), options.password))
        await self.blobs.put_file(upload_key(job.id), path)
        try:
            stored = await ledger.add(job)
        # After any other fault the job may have been stored, so its upload is left to the sweep.
        except (IdempotencyConflict, Overloaded, StorageFull):
            await self._discard_upload(job)
            raise
        if stored.id != job.id:
            await self._discard_upload(job)
        if self._maintenance.replica:
            self._maintenance.replica.consumer.wake()
        return stored

    async def get(self, owner: str, job_id: str) -> Job:
        if records.JOB_ID.fullmatch(job_id):
            ledger = await self._maintenance.ledger()
            if job := await ledger.find(owner, job_id):
                return job
        raise NotFound(_NO_SUCH_JOB)

    async def wait(self, job: Job, seconds: float) -> Job:
        """The job as it is once it has ended, the time is up, or the service starts to drain."""
        if job.finished_at is not None or not seconds:
            return job
        with self._maintenance.waiters.watch(job.id) as ended, suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (ended.is_set() or self._pipeline.draining):
                    with suppress(TimeoutError):
                        async with asyncio.timeout(DRAIN_CHECK_SECONDS):
                            await ended.wait()
        return await self.get(job.owner, job.id)

    async def newest(
        self, owner: str, status: JobStatus | None, before: str | None, limit: int
    ) -> list[Job]:
        return await (await self._maintenance.ledger()).newest(owner, status, before, limit)

    def expiry(self, job: Job) -> float | None:
        return retention.expiry(job, self._settings)

    async def document(self, job: Job, partial: bool) -> Document:
        """With `partial`, an unfinished job gives the pages that it has.

        Its pages are loaded as they are taken, so go through them in a thread.
        """
        if job.status is JobStatus.CANCELLED:
            raise NotFound("The job was cancelled, and its pages erased. Submit it again.")
        if job.status is JobStatus.FAILED:
            raise NoPageReadable(job.error)
        if job.finished_at is None and not partial:
            raise JobNotFinished(
                f"The job has read {job.pages_done} of {job.pages_total} pages. "
                "Ask again once its status is succeeded, or add partial=true for those pages."
            )
        ledger = await self._maintenance.ledger()
        pages = StoredPages(ledger, job.id, await ledger.numbers_read(job.id))
        if len(pages) < job.pages_done:  # Deleted since it was looked up.
            raise NotFound(_NO_SUCH_JOB)
        info = self._pipeline.info
        model = job.model or (info.model if info else "")
        seconds = (job.finished_at or time.time()) - job.started_at if job.started_at else 0.0
        all_ok = job.finished_at is not None and not job.pages_flagged
        return StoredDocument(
            job.id, model, job.filename, job.page_count, pages, max(seconds, 0.0), all_ok=all_ok
        )

    @asynccontextmanager
    async def source(self, job: Job, password: str | None) -> AsyncIterator[Source]:
        """A local copy of the job's upload."""
        await self._maintenance.require_store()
        with self._pipeline.spool.file() as path:
            await fetch_upload(self.blobs, job.id, path)
            source = Source(path, password)
            try:
                yield source
            finally:
                await self._pipeline.ingestor.release(source)

    async def pdf(self, job: Job, path: Path, render: Callable[[], Awaitable[str]]) -> RenderedPdf:
        """Leaves the job's PDF at `path`. `render` writes it there, and gives its warnings' codes.

        A finished job's PDF is rendered once and kept, so that every download has the same bytes.
        """
        if job.finished_at is None:
            return RenderedPdf(None, await render())
        async with self._rendering.setdefault(job.id, asyncio.Lock()):
            while True:
                job = await self.get(job.owner, job.id)
                if job.pdf_key:
                    with suppress(NotFound):
                        await self.blobs.get_file(job.pdf_key, path)
                        return RenderedPdf(Path(job.pdf_key).name, job.pdf_warnings or "")
                warnings, version = await render(), uuid.uuid4().hex
                try:
                    await self.blobs.put_file(key := results_prefix(job.id) + version, path)
                except StorageFull:
                    return RenderedPdf(None, warnings)
                if await (await self._maintenance.ledger()).keep_pdf(job, key, warnings):
                    return RenderedPdf(version, warnings)
                await self.blobs.delete(key)

    async def delete(self, job: Job) -> None:
        """An unfinished job is left as `cancelled`, without its data; of any other, nothing is."""
        ledger = await self._maintenance.ledger()
        await self._maintenance.require_store()
        if cancelled := await ledger.cancel(job.id):
            metrics.JOBS_FINISHED.labels(JobStatus.CANCELLED.value).inc()
        if self._maintenance.replica:
            await self._maintenance.replica.reader.drop(job.id)
        await retention.erase(ledger, self.blobs, job, keep_row=cancelled)
        await ledger.database.call(ledger.database.scrub)

    async def _draft(
        self, owner: str, path: Path, filename: str | None, options: Options, key: str | None
    ) -> Job:
        # First, since `select` replaces an Office file by a PDF that differs from run to run.
        fingerprint = await asyncio.to_thread(_fingerprint, path, options) if key else None
        source = Source(path, options.password)
        try:
            page_count, numbers = await self._pipeline.select(source, options)
        finally:
            await self._pipeline.ingestor.release(source)
        return Job(
            records.new_job_id(),
            owner,
            filename,
            options.model_copy(update={"password": None}),
            page_count,
            pages_total=len(numbers),
            created_at=time.time(),
            idempotency_key=hashlib.sha256(f"{owner} {key}".encode()).hexdigest() if key else None,
            fingerprint=fingerprint,
        )

    async def _discard_upload(self, job: Job) -> None:
        with suppress(OcrError):
            await self.blobs.delete(upload_key(job.id))
