"""What goes on in the background: reaching the database, reading pages, webhooks and sweeps."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from ocrserve import metrics
from ocrserve.errors import StorageFull, StorageUnavailable
from ocrserve.jobs import retention
from ocrserve.jobs.location import database_unavailable, postgres_url, reason_of, sqlite_path
from ocrserve.jobs.waiting import Waiters
from ocrserve.jobs.webhook import WebhookSender
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings
from ocrserve.storage import Blobs
from ocrserve.storage.files import FileSweeper
from ocrserve.storage.threads import DaemonExecutor

if TYPE_CHECKING:
    from ocrserve.jobs.ledger import Ledger
    from ocrserve.jobs.replica import Replica

TICK_SECONDS = 1.0
WAITERS_SECONDS = 0.25
"""How soon a waiting request learns that another replica has ended its job."""
OPEN_SECONDS = 30
LAST_OPEN_SECONDS = 5
SWEEP_SECONDS = 600
SWEEPS_PER_RETENTION = 4
DATABASE, BLOB_STORE = "database", "blob store"

log = logging.getLogger(__name__)


def _open_ledger(settings: Settings) -> "Ledger":
    from ocrserve.jobs.ledger import Ledger

    return Ledger(settings)


async def _repeat(step: Callable[[], Awaitable[None]], pause: float) -> None:
    while True:
        try:
            with suppress(StorageUnavailable, StorageFull):  # Reported where they arise.
                await step()
        except Exception:
            log.exception("A background task of jobs failed, and will be tried again")
        await asyncio.sleep(pause)


class Maintenance:
    def __init__(self, settings: Settings, pipeline: Pipeline, blobs: Blobs) -> None:
        self.replica: Replica | None = None
        self.waiters = Waiters()
        self._settings, self._pipeline, self._blobs = settings, pipeline, blobs
        self._uses_postgres = postgres_url(settings) is not None
        self._webhook = WebhookSender(settings) if settings.webhook_url else None
        self._files = FileSweeper(blobs)
        self._ledger: Ledger | None = None
        self._opening: asyncio.Task[None] | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._faults: dict[str, str | None] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        metrics.JOB_STORE_UP.set(not self._uses_postgres)
        self._start(self._open_if_needed, TICK_SECONDS)
        self._start(self._sweep_blobs, self._sweep_seconds)
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            if self._opening:
                await asyncio.wait([self._opening], timeout=LAST_OPEN_SECONDS)
                self._tasks.append(self._opening)
            for task in self._tasks:  # Again, for those that the opening has just started.
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            if self._ledger and self.replica:
                await self.replica.leave()
                await asyncio.to_thread(self._ledger.database.close)

    async def ledger(self) -> "Ledger":
        """Opens the database if it is not open yet. Raises StorageUnavailable."""
        if self._ledger is None:
            # DBOS takes seconds to import, so that is done only now. It is outside the deadline,
            # or a busy host would pass for a silent database.
            await asyncio.to_thread(import_module, "ocrserve.jobs.replica")
        if self._ledger is None:
            if self._opening is None or self._opening.done():
                self._opening = asyncio.create_task(self._open())
            await asyncio.wait([self._opening], timeout=OPEN_SECONDS)
        if self._ledger is None:
            raise database_unavailable()
        return self._ledger

    async def require_store(self, storing: bool = False) -> None:
        """Raises StorageUnavailable unless the blob store is the one that holds the uploads."""
        await self.ledger()
        assert self.replica is not None
        try:
            await self.replica.store_check.run(storing)
        finally:
            self._report(BLOB_STORE, self.replica.store_check.fault)

    @property
    def _sweep_seconds(self) -> float:
        share = retention.kept_seconds(self._settings) / SWEEPS_PER_RETENTION
        return min(max(share, TICK_SECONDS), SWEEP_SECONDS)

    def _start(self, step: Callable[[], Awaitable[None]], pause: float) -> None:
        # In a context of its own, or its log lines would bear the id of the first job's request.
        self._tasks.append(asyncio.create_task(_repeat(step, pause), context=Context()))

    async def _open_if_needed(self) -> None:
        """A service that has never had a job opens no database, and writes nothing."""
        if self._opening or self._uses_postgres or os.path.exists(sqlite_path(self._settings)):
            await self.ledger()

    async def _open(self) -> None:
        try:
            with DaemonExecutor(1, "database") as thread:
                ledger = await asyncio.wrap_future(thread.submit(_open_ledger, self._settings))
        except Exception as error:
            self._report(DATABASE, reason_of(error))
            return
        from ocrserve.jobs.replica import Replica

        replica = Replica(self._pipeline, self._blobs, ledger, self.waiters.wake)
        self._ledger, self.replica = ledger, replica
        tick = min(TICK_SECONDS, replica.heartbeat_seconds)
        # Each has a task of its own, so that a silent store never holds up a heartbeat.
        self._start(self.require_store, tick)
        self._start(partial(self._step, ledger, replica), tick)
        self._start(partial(self._repair, replica), replica.heartbeat_seconds)
        self._start(partial(self._wake_waiters, ledger), WAITERS_SECONDS)
        self._start(partial(self._sweep_jobs, ledger), self._sweep_seconds)
        if self._webhook:
            self._start(partial(self._webhook.send_due, ledger.outbox), TICK_SECONDS)

    def _report(self, part: str, fault: str | None) -> None:
        earlier, self._faults[part] = self._faults.get(part), fault
        if fault and fault != earlier:
            log.error("Jobs wait, because their %s cannot be used: %s", part, fault)
        elif earlier and not fault:
            log.info("The %s of jobs is back", part)
        if fault or {DATABASE, BLOB_STORE} <= set(self._faults):
            metrics.JOB_STORE_UP.set(not any(self._faults.values()))

    async def _step(self, ledger: "Ledger", replica: "Replica") -> None:
        try:
            await replica.step()
            pages, oldest = await ledger.backlog.measure()
        except (StorageUnavailable, StorageFull):
            replica.lost_contact()
            self._report(DATABASE, ledger.database.last_fault)
            return
        metrics.JOB_PAGES_QUEUED.set(pages)
        metrics.JOB_QUEUE_AGE.set(max(time.time() - oldest, 0) if oldest else 0)
        self._report(DATABASE, None)

    async def _repair(self, replica: "Replica") -> None:
        """Goes straight on while it finds lost pages, as it does after an upgrade."""
        while await replica.repair.step():
            replica.consumer.wake()

    async def _wake_waiters(self, ledger: "Ledger") -> None:
        if awaited := self.waiters.job_ids:
            self.waiters.wake(*await ledger.ended(awaited))

    async def _sweep_blobs(self) -> None:
        kept = retention.kept_seconds(self._settings)
        await self._files.sweep(kept)
        await retention.sweep_leftovers(self._blobs, kept)

    async def _sweep_jobs(self, ledger: "Ledger") -> None:
        await ledger.backlog.recount()
        await self.require_store()
        await retention.sweep_jobs(ledger, self._blobs, retention.kept_seconds(self._settings))
