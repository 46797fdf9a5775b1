"""Reads the pages that the queue gives this replica, and records each."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ocrserve import metrics
from ocrserve.document import Page, PageStatus, PageWarning
from ocrserve.errors import EngineFailed, NotReady, OcrError, StorageFull, StorageUnavailable
from ocrserve.jobs.copies import Copies, LocalCopy
from ocrserve.jobs.ledger import Ledger
from ocrserve.jobs.queue import PageId
from ocrserve.jobs.records import Job
from ocrserve.jobs.strikes import ENGINE_CRASH, LOST_PROCESS, CrashIsolation
from ocrserve.pipeline import Pipeline
from ocrserve.storage import Blobs
from ocrserve.storage.spool import spool_lost

T = TypeVar("T")

RETRY_SECONDS = 1
LAST_WRITES_SECONDS = 5
OUTAGES = (StorageUnavailable, StorageFull, NotReady)

KILLS_ENGINE = PageWarning(
    "engine_failed",
    "The engine died each time it read this page, even with no other page in it. "
    "The service's log has the cause.",
)
INTERNAL_ERROR = PageWarning(
    "internal_error", "The job failed on this page; the service's log has the cause."
)

log = logging.getLogger(__name__)


async def _retry(action: Callable[[], Awaitable[T]]) -> T:
    """Waits out a database or a disk that is down or full."""
    while True:
        with suppress(*OUTAGES):
            return await action()
        await asyncio.sleep(RETRY_SECONDS)


def _failed(page: PageId, warning: PageWarning) -> Page:
    metrics.PAGES.labels(PageStatus.FAILED.value).inc()
    metrics.WARNINGS.labels(warning.code).inc()
    return Page(page.number, PageStatus.FAILED, warnings=(warning,))


class JobReader:
    def __init__(
        self,
        pipeline: Pipeline,
        blobs: Blobs,
        ledger: Ledger,
        on_end: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.isolation = CrashIsolation(pipeline.settings.job_page_attempts)
        self._pipeline, self._ledger, self._on_end = pipeline, ledger, on_end
        self._copies = Copies(pipeline, blobs)
        self._tasks: dict[PageId, asyncio.Task[None]] = {}
        self._interruptible: set[PageId] = set()
        self._started: set[PageId] = set()
        """The pages that have a slot and their document."""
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
        await self._interrupt(page for page in self._interruptible if page.job_id == job_id)
        await self._copies.drop(job_id)

    async def drop_ended_jobs(self) -> None:
        """Another replica may have cancelled or finished them."""
        if held := self._copies.job_ids:
            for job_id in await self._ledger.ended(held):
                await self.drop(job_id)

    async def drop_waiting_pages(self) -> None:
        await self._interrupt(self._interruptible - self._started)
        self._copies.note_outage()

    async def stop(self) -> None:
        self._stopped = True
        if self._pipeline.failure is None:  # Or else they are ending already, with their strikes.
            self._cancel(self._interruptible)
        if self._tasks:
            _, late = await asyncio.wait(self._tasks.values(), timeout=LAST_WRITES_SECONDS)
            for task in late:
                task.cancel()
        for job_id in self._copies.job_ids:
            await self._copies.drop(job_id)

    def _cancel(self, pages: Iterable[PageId]) -> list[asyncio.Task[None]]:
        tasks = {page: self._tasks[page] for page in pages}
        self._interruptible.difference_update(tasks)
        for task in tasks.values():
            task.cancel()
        return list(tasks.values())

    async def _interrupt(self, pages: Iterable[PageId]) -> None:
        if tasks := self._cancel(pages):
            await asyncio.wait(tasks, timeout=LAST_WRITES_SECONDS)

    async def _read_and_record(self, page: PageId) -> None:
        self._interruptible.add(page)
        try:
            if (state := await _retry(lambda: self._ledger.begin(page))) is None:
                return
            job, strikes = state
            result = await _retry(lambda: self._result(page, job, strikes))
        except EngineFailed:
            return
        finally:
            self._interruptible.discard(page)
        info = self._pipeline.info
        assert info is not None
        if ended := await _retry(lambda: self._ledger.record(job.id, result, info.model)):
            await self._finish(ended, had_password=job.sealed_password is not None)

    async def _result(self, page: PageId, job: Job, strikes: int) -> Page:
        if strikes >= self.isolation.fail_at:
            log.error("Page %d of job %s kills the engine, and has failed", page.number, job.id)
            return _failed(page, KILLS_ENGINE)
        try:
            async with self._copies.open(job) as copy:
                read = partial(self._read_from, copy, page, job)
                if strikes >= self.isolation.isolate_at:
                    return await self._read_alone(page, read, strikes)
                return await self._read_together(page, read)
        except (EngineFailed, *OUTAGES):
            raise
        except OcrError as error:
            return _failed(page, PageWarning(error.code, error.detail))
        except Exception:
            log.exception("Page %d of job %s failed unexpectedly", page.number, job.id)
            return _failed(page, INTERNAL_ERROR)
        finally:
            self._started.discard(page)

    async def _read_from(self, copy: LocalCopy, page: PageId, job: Job) -> Page:
        """Raises StorageUnavailable if the copy vanished meanwhile, whatever came of the page."""
        fetches = None

        async def prepare() -> None:
            nonlocal fetches
            await self._copies.fill(copy)
            fetches = copy.fetches
            self._started.add(page)

        def require_copy() -> None:
            if fetches is not None and not (copy.exists and fetches == copy.fetches):
                raise spool_lost()

        try:
            result = await self._pipeline.read_page(
                copy.source, job.options, copy.lane, page.number, prepare=prepare
            )
        except (OSError, OcrError):
            if self._pipeline.failure is None:
                require_copy()
            raise
        require_copy()
        return result

    async def _read_together(self, page: PageId, read: Callable[[], Awaitable[Page]]) -> Page:
        try:
            async with self.isolation.together():
                return await read()
        except EngineFailed:
            if page in self._started and not self._pipeline.draining:
                await self._strike(page, ENGINE_CRASH, below=self.isolation.isolate_at)
            raise

    async def _read_alone(
        self, page: PageId, read: Callable[[], Awaitable[Page]], strikes: int
    ) -> Page:
        limit = self.isolation.fail_at
        async with self.isolation.alone():
            self._pipeline.require_started()
            # In advance, since the page may leave no process to do it afterwards. `below` keeps
            # the tries during an outage from adding up.
            await self._ledger.strike([page], LOST_PROCESS, below=strikes + 1)
            try:
                return await read()
            except (EngineFailed, asyncio.CancelledError, *OUTAGES) as error:
                crashed = isinstance(error, EngineFailed) and not self._pipeline.draining
                if not (crashed and page in self._started):
                    await self._strike(page, -LOST_PROCESS, below=limit + 1)
                elif not self._pipeline.admission.requests:  # Or it may have been one of those.
                    await self._strike(page, ENGINE_CRASH - LOST_PROCESS, below=limit)
                raise

    async def _strike(self, page: PageId, count: int, below: int) -> None:
        with suppress(*OUTAGES):
            await self._ledger.strike([page], count, below)

    async def _finish(self, job: Job, had_password: bool) -> None:
        metrics.JOBS_FINISHED.labels(job.status.value).inc()
        fields = {"job": job.id, "status": job.status.value, "pages": job.pages_total}
        fields["key"] = self._pipeline.keys.name(job.owner)
        log.info("Job ended", extra={"fields": fields})
        self._on_end(job.id)
        await self._copies.drop(job.id)
        with suppress(*OUTAGES):  # Erasing the job does both again.
            await self._ledger.queue.forget(job.id, job.numbers)
            if had_password:
                await self._ledger.database.call(self._ledger.database.scrub)


Reader, PASSING_FAULTS = JobReader, OUTAGES
"""Their earlier names."""
