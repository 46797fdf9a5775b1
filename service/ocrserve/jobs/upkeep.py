"""What goes on in the background: reaching the database, reading pages, and sweeping."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from ocrserve import metrics
from ocrserve.errors import StorageFull, StorageUnavailable
from ocrserve.jobs import retention
from ocrserve.jobs.location import database_unavailable, postgres_url, reason_of, sqlite_path
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings
from ocrserve.storage.blobs import Blobs

if TYPE_CHECKING:
    from ocrserve.jobs.ledger import Ledger
    from ocrserve.jobs.replica import Replica

TICK_SECONDS = 1.0
SWEEP_SECONDS = 600
SWEEPS_PER_RETENTION = 4

log = logging.getLogger(__name__)


def _open_ledger(settings: Settings) -> "Ledger":
    """DBOS takes seconds to import, so that is done here, in a thread, and only if it is needed."""
    import_module("ocrserve.jobs.replica")
    from ocrserve.jobs.ledger import Ledger

    return Ledger(settings)


class Upkeep:
    def __init__(self, settings: Settings, pipeline: Pipeline, blobs: Blobs) -> None:
        self.replica: Replica | None = None
        self._settings, self._pipeline, self._blobs = settings, pipeline, blobs
        self._uses_postgres = postgres_url(settings) is not None
        self._ledger: Ledger | None = None
        self._opening: asyncio.Task[None] | None = None
        self._fault: str | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        metrics.JOB_STORE_UP.set(not self._uses_postgres)
        tasks = [asyncio.create_task(self._tick()), asyncio.create_task(self._sweep())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, *filter(None, [self._opening]), return_exceptions=True)
            if self._ledger and self.replica:
                await self.replica.leave()
                await asyncio.to_thread(self._ledger.database.close)

    async def ledger(self) -> "Ledger":
        """Opens the database if it is not open yet. Raises StorageUnavailable."""
        if self._ledger is None:
            if self._opening is None or self._opening.done():
                self._opening = asyncio.create_task(self._open())
            await asyncio.shield(self._opening)
        if self._ledger is None:
            raise database_unavailable()
        return self._ledger

    @property
    def _may_have_jobs(self) -> bool:
        """A service that has never had a job opens no database, and writes nothing."""
        return bool(
            self._opening or self._uses_postgres or os.path.exists(sqlite_path(self._settings))
        )

    async def _open(self) -> None:
        try:
            ledger = await asyncio.to_thread(_open_ledger, self._settings)
        except Exception as error:
            self._report(reason_of(error))
            return
        from ocrserve.jobs.replica import Replica

        self._ledger, self.replica = ledger, Replica(self._pipeline, self._blobs, ledger)

    def _report(self, fault: str | None) -> None:
        metrics.JOB_STORE_UP.set(fault is None)
        if fault and fault != self._fault:
            log.error("Jobs wait, because their database cannot be used: %s", fault)
        elif self._fault and not fault:
            log.info("The database of jobs is back")
        self._fault = fault

    async def _tick(self) -> None:
        while True:
            try:
                if self._may_have_jobs:
                    await self._tend()
            except (StorageUnavailable, StorageFull):
                if self._ledger:
                    self._report(self._ledger.database.last_fault)
            except Exception:
                log.exception("The upkeep of jobs failed, and will be tried again")
            beat = self.replica.beat_seconds if self.replica else TICK_SECONDS
            await asyncio.sleep(min(TICK_SECONDS, beat))

    async def _tend(self) -> None:
        ledger = await self.ledger()
        assert self.replica is not None
        try:
            await self.replica.tend()
            backlog = await ledger.backlog()
        except (StorageUnavailable, StorageFull):
            self.replica.lost_contact()
            raise
        metrics.JOB_PAGES_QUEUED.set(backlog.pages)
        metrics.JOB_QUEUE_AGE.set(max(time.time() - backlog.oldest, 0) if backlog.oldest else 0)
        self._report(None)

    async def _sweep(self) -> None:
        kept = self._settings.retention_days * retention.DAY_SECONDS
        while True:
            try:
                with suppress(StorageUnavailable, StorageFull):  # Reported where they arise.
                    await retention.sweep_files(self._blobs, kept)
                    if self._may_have_jobs:
                        await retention.sweep_jobs(await self.ledger(), self._blobs, kept)
            except Exception:
                log.exception("The sweep of expired jobs failed, and will be tried again")
            await asyncio.sleep(min(max(kept / SWEEPS_PER_RETENTION, TICK_SECONDS), SWEEP_SECONDS))
