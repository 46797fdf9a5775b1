"""Reads the pages that the queue gives this replica, and records each."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from ocrserve import metrics
from ocrserve.document import Page, PageStatus, PageWarning
from ocrserve.errors import EngineFailed, NotReady, OcrError, StorageFull, StorageUnavailable
from ocrserve.ingest import Source
from ocrserve.jobs.blame import DISAPPEARANCE, ENGINE_DEATH, Blame
from ocrserve.jobs.copies import Copies
from ocrserve.jobs.ledger import Ledger
from ocrserve.jobs.queue import PageId
from ocrserve.jobs.records import Job
from ocrserve.pipeline import Lane, Pipeline
from ocrserve.storage.blobs import Blobs

T = TypeVar("T")

RETRY_SECONDS = 1
LAST_WRITES_SECONDS = 5
PASSING_FAULTS = (StorageUnavailable, StorageFull, NotReady)

KILLS_ENGINE = PageWarning(
    "engine_failed",
    "The engine died each time it read this page, even with no other page in it. "
    "The service's log has the cause.",
)
INTERNAL_ERROR = PageWarning(
    "internal_error", "The job failed on this page; the service's log has the cause."
)

log = logging.getLogger(__name__)


async def _persist(action: Callable[[], Awaitable[T]]) -> T:
    """Waits out a database or a disk that is down or full."""
    while True:
        with suppress(*PASSING_FAULTS):
            return await action()
        await asyncio.sleep(RETRY_SECONDS)


def _failed(page: PageId, warning: PageWarning) -> Page:
    metrics.PAGES.labels(PageStatus.FAILED.value).inc()
    metrics.WARNINGS.labels(warning.code).inc()
    return Page(page.number, PageStatus.FAILED, warnings=(warning,))


class Reader:
    def __init__(self, pipeline: Pipeline, blobs: Blobs, ledger: Ledger) -> None:
        self.blame = Blame(pipeline.settings.job_page_attempts)
        self._pipeline, self._ledger = pipeline, ledger
        self._copies = Copies(pipeline, blobs)
        self._tasks: dict[PageId, asyncio.Task[None]] = {}
        self._interruptible: set[PageId] = set()
        self._stopped = False

    @property
    def halted(self) -> bool:
        return self._stopped or self._pipeline.draining or self._pipeline.failure is not None

    def holds(self, page: PageId) -> bool:
        return page in self._tasks

    async def read(self, page: PageId) -> None:
        """Returns once the page is recorded or unwanted, and never on a replica that has halted.

        To return there would end the page's workflow, and make room for another.
        """
        if not self.halted:
            if page not in self._tasks:
                self._tasks[page] = asyncio.create_task(self._read_and_record(page))
                self._tasks[page].add_done_callback(lambda _: self._tasks.pop(page))
            task = self._tasks[page]
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()
        if self.halted:
            await asyncio.Event().wait()

    async def drop(self, job_id: str) -> None:
        """Takes an ended job's pages out of the engine, and its document off the disk."""
        pages = [page for page in self._interruptible if page.job_id == job_id]
        if tasks := self._interrupt(pages):
            await asyncio.wait(tasks, timeout=LAST_WRITES_SECONDS)
        await self._copies.drop(job_id)

    async def drop_ended_jobs(self) -> None:
        """Another replica may have cancelled or finished them."""
        if held := self._copies.job_ids:
            for job_id in held - {job.id for job in await self._ledger.unfinished(held)}:
                await self.drop(job_id)

    async def stop(self) -> None:
        self._stopped = True
        if self._pipeline.failure is None:  # Or else they are ending already, with their strikes.
            self._interrupt(list(self._interruptible))
        if self._tasks:
            _, late = await asyncio.wait(self._tasks.values(), timeout=LAST_WRITES_SECONDS)
            for task in late:
                task.cancel()
        for job_id in self._copies.job_ids:
            await self._copies.drop(job_id)

    def _interrupt(self, pages: list[PageId]) -> list[asyncio.Task[None]]:
        self._interruptible.difference_update(pages)
        tasks = [self._tasks[page] for page in pages]
        for task in tasks:
            task.cancel()
        return tasks

    @contextmanager
    def _may_be_interrupted(self, page: PageId) -> Iterator[None]:
        self._interruptible.add(page)
        try:
            yield
        finally:
            self._interruptible.discard(page)

    async def _read_and_record(self, page: PageId) -> None:
        with self._may_be_interrupted(page):
            state = await _persist(lambda: self._ledger.begin(page))
            if state is None:
                return
            try:
                result = await _persist(lambda: self._result(page, *state))
            except EngineFailed:
                return
        info = self._pipeline.info
        assert info is not None
        if ended := await _persist(lambda: self._ledger.record(page.job_id, result, info.model)):
            await self._wind_up(ended, had_password=state[0].sealed_password is not None)

    async def _result(self, page: PageId, job: Job, strikes: int) -> Page:
        if strikes >= self.blame.guilty_at:
            log.error("Page %d of job %s kills the engine, and has failed", page.number, job.id)
            return _failed(page, KILLS_ENGINE)
        read = self._read_alone if strikes >= self.blame.suspect_at else self._read_together
        try:
            async with self._copies.open(job) as (source, lane):
                return await read(page, job, source, lane)
        except (EngineFailed, *PASSING_FAULTS):
            raise
        except OcrError as error:
            return _failed(page, PageWarning(error.code, error.detail))
        except Exception:
            log.exception("Page %d of job %s failed unexpectedly", page.number, job.id)
            return _failed(page, INTERNAL_ERROR)

    async def _read_together(self, page: PageId, job: Job, source: Source, lane: Lane) -> Page:
        started = asyncio.Event()
        try:
            async with self.blame.together():
                return await self._pipeline.read_page(
                    source, job.options, lane, page.number, started.set
                )
        except EngineFailed:
            if started.is_set() and not self._pipeline.draining:
                await self._strike(page, ENGINE_DEATH, below=self.blame.suspect_at)
            raise

    async def _read_alone(self, page: PageId, job: Job, source: Source, lane: Lane) -> Page:
        started = asyncio.Event()
        async with self.blame.alone():
            self._pipeline.require_started()
            # In advance, since the page may leave no process to do it afterwards.
            await self._ledger.strike([page], DISAPPEARANCE, below=self.blame.guilty_at)
            try:
                return await self._pipeline.read_page(
                    source, job.options, lane, page.number, started.set
                )
            except (EngineFailed, asyncio.CancelledError) as error:
                died = isinstance(error, EngineFailed) and not self._pipeline.draining
                if not (died and started.is_set()):
                    await self._strike(page, -DISAPPEARANCE, below=self.blame.guilty_at + 1)
                elif not self._pipeline.admission.requests:  # Or it may have been one of those.
                    await self._strike(page, ENGINE_DEATH - DISAPPEARANCE, self.blame.guilty_at)
                raise

    async def _strike(self, page: PageId, count: int, below: int) -> None:
        with suppress(*PASSING_FAULTS):
            await self._ledger.strike([page], count, below)

    async def _wind_up(self, job: Job, had_password: bool) -> None:
        metrics.JOBS_FINISHED.labels(job.status.value).inc()
        fields = {"job": job.id, "status": job.status.value, "pages": job.pages_total}
        log.info("Job ended", extra={"fields": fields})
        await self._copies.drop(job.id)
        with suppress(*PASSING_FAULTS):  # Erasing the job does both again.
            await self._ledger.queue.forget(job.id, job.numbers)
            if had_password:
                await self._ledger.database.call(self._ledger.database.scrub)
