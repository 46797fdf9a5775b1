"""The door to jobs: submit, look up, fetch and delete."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ocrserve import metrics
from ocrserve.document import Document, DocumentStatus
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
from ocrserve.jobs.copies import local_copy
from ocrserve.jobs.records import Job, JobStatus, upload_key
from ocrserve.jobs.sealing import seal
from ocrserve.jobs.upkeep import Upkeep
from ocrserve.options import Options
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings
from ocrserve.storage.blobs import Blobs

_NO_SUCH_JOB = (
    "There is no such job. It may have expired, been deleted, or been made with another API key."
)

for _status in (JobStatus.SUCCEEDED, JobStatus.FAILED, JobStatus.CANCELLED):
    metrics.JOBS_FINISHED.labels(_status.value)


class _UnfinishedDocument(Document):
    """The pages read so far, which must never pass for the whole."""

    @property
    def status(self) -> DocumentStatus:
        return DocumentStatus.PARTIAL


def _fingerprint(path: Path, options: Options) -> str:
    """Without the password, which could otherwise be guessed from it."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(records.encode_options(options).encode())
    return digest.hexdigest()


class Jobs:
    """Any call can raise StorageUnavailable or StorageFull. `blobs` needs no database."""

    def __init__(self, settings: Settings, pipeline: Pipeline) -> None:
        self.blobs = Blobs(settings)
        self._pipeline = pipeline
        self._retention = settings.retention_days * retention.DAY_SECONDS
        self._upkeep = Upkeep(settings, pipeline, self.blobs)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Enters at once, whether or not the database and the store can be reached."""
        try:
            async with self._upkeep.running():
                yield
        finally:
            self.blobs.close()

    async def submit(
        self, owner: str, path: Path, filename: str | None, options: Options, key: str | None
    ) -> Job:
        """Returns once the job is durable. An idempotency `key` may give an earlier job."""
        job = await self._draft(owner, path, filename, options, key)
        ledger = await self._upkeep.ledger()
        if earlier := await ledger.admit(job):
            return earlier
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
        if self._upkeep.replica:
            self._upkeep.replica.consumer.wake()
        return stored

    async def get(self, owner: str, job_id: str) -> Job:
        if records.JOB_ID.fullmatch(job_id):
            ledger = await self._upkeep.ledger()
            if job := await ledger.find(owner, job_id):
                return job
        raise NotFound(_NO_SUCH_JOB)

    async def newest(
        self, owner: str, status: JobStatus | None, before: str | None, limit: int
    ) -> list[Job]:
        return await (await self._upkeep.ledger()).newest(owner, status, before, limit)

    def expiry(self, job: Job) -> float | None:
        return job.finished_at and job.finished_at + self._retention

    async def document(self, job: Job, partial: bool) -> Document:
        """With `partial`, an unfinished job gives the pages that it has."""
        if job.status is JobStatus.CANCELLED:
            raise NotFound("The job was cancelled, and its pages erased. Submit it again.")
        if job.status is JobStatus.FAILED:
            raise NoPageReadable(job.error)
        if job.finished_at is None and not partial:
            raise JobNotFinished(
                f"The job has read {job.pages_done} of {job.pages_total} pages. "
                "Ask again once its status is succeeded, or add partial=true for those pages."
            )
        pages = await (await self._upkeep.ledger()).pages_of(job.id)
        if len(pages) < job.pages_done:  # Deleted since it was looked up.
            raise NotFound(_NO_SUCH_JOB)
        kind = Document if len(pages) == job.pages_total else _UnfinishedDocument
        info = self._pipeline.info
        model = job.model or (info.model if info else "")
        seconds = (job.finished_at or time.time()) - job.started_at if job.started_at else 0.0
        return kind(job.id, model, job.filename, job.page_count, pages, max(seconds, 0.0))

    def source(self, job: Job, password: str | None) -> AbstractAsyncContextManager[Source]:
        """A local copy of the job's upload."""
        return local_copy(self._pipeline, self.blobs, job.id, password)

    async def delete(self, job: Job) -> None:
        """An unfinished job is left as `cancelled`, without its data; of any other, nothing is."""
        ledger = await self._upkeep.ledger()
        if cancelled := await ledger.cancel(job.id):
            metrics.JOBS_FINISHED.labels(JobStatus.CANCELLED.value).inc()
        if self._upkeep.replica:
            await self._upkeep.replica.reader.drop(job.id)
        await retention.erase_upload_and_work(ledger, self.blobs, job)
        if not cancelled:
            await ledger.remove(job.id)
        await ledger.database.call(ledger.database.scrub)

    async def _draft(
        self, owner: str, path: Path, filename: str | None, options: Options, key: str | None
    ) -> Job:
        source = Source(path, options.password)
        try:
            page_count, numbers = await self._pipeline.select(source, options)
        finally:
            await self._pipeline.ingestor.release(source)
        options = options.model_copy(update={"password": None})
        job = Job(
            records.new_job_id(), owner, filename, options, page_count, len(numbers), time.time()
        )
        if not key:
            return job
        return replace(
            job,
            idempotency_key=hashlib.sha256(f"{owner} {key}".encode()).hexdigest(),
            fingerprint=await asyncio.to_thread(_fingerprint, path, options),
        )

    async def _discard_upload(self, job: Job) -> None:
        with suppress(OcrError):
            await self.blobs.delete(upload_key(job.id))
