"""This process as one of the replicas that read pages: it joins, watches the others, and leaves."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from ocrserve.jobs.database import transaction
from ocrserve.jobs.ledger import Ledger
from ocrserve.jobs.marker import StoreCheck
from ocrserve.jobs.queue import Consumer, PageId
from ocrserve.jobs.reader import LAST_WRITES_SECONDS, OUTAGES, JobReader
from ocrserve.jobs.repair import QueueRepair
from ocrserve.jobs.schema import replicas
from ocrserve.jobs.strikes import LOST_PROCESS
from ocrserve.pipeline import Pipeline
from ocrserve.storage import Blobs

HEARTBEATS_PER_TIMEOUT = 6
HEARTBEATS_BEFORE_TAKEOVER = 3
"""After an outage of the database every replica looks dead, until it has had time to write one."""
LEAST_SPARE_PAGES = 2
STOP_SECONDS = 3
"""DBOS stops within this time unless the database does not answer."""

_HEARTBEAT = sa.text("""
    INSERT INTO ocrserve_replicas (id, page_window, seen_at) VALUES (:id, :page_window, :now)
    ON CONFLICT (id) DO UPDATE SET seen_at = :now
""")

log = logging.getLogger(__name__)


def _spare(page_window: int) -> int:
    return max(page_window // 2, LEAST_SPARE_PAGES)


def capacity(page_window: int) -> int:
    """Of one owner's pages. More than the window, so the engine never waits for the database."""
    return page_window + _spare(page_window)


class Replica:
    def __init__(
        self,
        pipeline: Pipeline,
        blobs: Blobs,
        ledger: Ledger,
        on_end: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.id = uuid.uuid4().hex
        self.database = ledger.database
        self.reader = JobReader(pipeline, blobs, ledger, on_end)
        self.consumer = Consumer(ledger.database, self.id, self.reader.read)
        self.store_check = StoreCheck(ledger.database, blobs)
        self.repair = QueueRepair(ledger)
        self._pipeline, self._ledger, self._queue = pipeline, ledger, ledger.queue
        self._timeout = pipeline.settings.takeover_timeout
        self.heartbeat_seconds = self._timeout / HEARTBEATS_PER_TIMEOUT
        self._last_heartbeat = -float("inf")
        self._heartbeats_in_a_row = 0
        self._largest_window = 0
        self._consuming = False
        self._leaving: asyncio.Task[None] | None = None
        self._unheld: set[PageId] = set()

    async def step(self) -> None:
        """Call it about once a second. Raises what the database does."""
        if self.reader.halted:
            await self.leave()
        elif self._pipeline.ready:
            if time.monotonic() >= self._last_heartbeat + self.heartbeat_seconds:
                await self._heartbeat()
            if not (self.store_check.passed and self._pipeline.spool.usable):
                await self._pause()
            elif not self._consuming:
                await asyncio.to_thread(self.consumer.start)
                self._consuming = True
                self.consumer.wake()
            await self.reader.drop_ended_jobs()

    def lost_contact(self) -> None:
        self._heartbeats_in_a_row = 0

    async def leave(self) -> None:
        """Hands our pages back, so that no replica has to wait for them or give them strikes."""
        self._leaving = self._leaving or asyncio.create_task(self._leave())
        await asyncio.shield(self._leaving)

    async def _leave(self) -> None:
        await asyncio.gather(self.reader.stop(), self._stop_consumer())
        if self._largest_window:  # Until that is known, we take no page.
            with suppress(TimeoutError, *OUTAGES):
                async with asyncio.timeout(LAST_WRITES_SECONDS):
                    await self._queue.put_back(await self._own_claims())

    async def _stop_consumer(self) -> None:
        self.database.stop_reconnecting()
        stopping = asyncio.ensure_future(asyncio.to_thread(self.consumer.stop))
        await asyncio.wait([stopping], timeout=STOP_SECONDS)
        if not stopping.done():
            self.database.disconnect_dbos()
        await stopping

    async def _pause(self) -> None:
        """Without the documents we take no more pages, and leave those that wait to the others."""
        was_consuming, self._consuming = self._consuming, False
        if was_consuming:
            await asyncio.to_thread(self.consumer.stop)
        await self.reader.drop_waiting_pages()
        if was_consuming:
            claims = await self._own_claims()
            await self._queue.put_back([page for page in claims if not self.reader.holds(page)])

    async def _own_claims(self) -> list[PageId]:
        return [page for page, holder in (await self._queue.claims()).items() if holder == self.id]

    async def _heartbeat(self) -> None:
        # Claims first: a replica writes a heartbeat before it claims, so none looks dead when new.
        claims = await self._queue.claims()
        alive = await self._write_heartbeat(self._pipeline.page_window)
        if (window := max(alive.values())) != self._largest_window:
            # One owner cannot take all the room, so another's first page is claimed at once.
            await self._queue.set_capacity(capacity(window), capacity(window) + _spare(window))
            self._largest_window = window
        # A frozen database raises no error, but it held up the others as long as it did us.
        if time.monotonic() - self._last_heartbeat > self._timeout / 2 + self.heartbeat_seconds:
            self.lost_contact()
        self._last_heartbeat = time.monotonic()
        self._heartbeats_in_a_row += 1
        if self._consuming and self._heartbeats_in_a_row > HEARTBEATS_BEFORE_TAKEOVER:
            await self._take_over(set(claims.values()) - set(alive))
            await self._forget_silent_replicas()
        await self._put_back_unheld({page for page in claims if claims[page] == self.id})
        self.consumer.wake()

    async def _take_over(self, silent: set[str]) -> None:
        if silent and (orphans := await asyncio.to_thread(self.consumer.take_over, silent)):
            log.warning("Taking over %d pages of a replica that has gone silent", len(orphans))
            await self._ledger.strike(orphans, LOST_PROCESS, self.reader.isolation.isolate_at)

    async def _put_back_unheld(self, claimed: set[PageId]) -> None:
        """A fault, such as a full disk, can make DBOS lose a workflow that it has claimed."""
        unheld = {page for page in claimed if not self.reader.holds(page)}
        if lost := unheld & self._unheld:
            await self._queue.put_back(lost)
        self._unheld = unheld - lost

    @transaction
    def _write_heartbeat(self, connection: sa.Connection, window: int) -> dict[str, int]:
        """Gives the page window of each replica that is alive."""
        now = self._now(connection)
        connection.execute(_HEARTBEAT, {"id": self.id, "page_window": window, "now": now})
        known = connection.execute(replicas.select()).all()
        # Either way, or a clock that was set back would keep a dead replica alive.
        return {row.id: row.page_window for row in known if abs(now - row.seen_at) < self._timeout}

    @transaction
    def _forget_silent_replicas(self, connection: sa.Connection) -> None:
        silence = sa.func.abs(replicas.c.seen_at - self._now(connection))
        connection.execute(replicas.delete().where(silence > self._timeout))

    def _now(self, connection: sa.Connection) -> float:
        """One clock for all hosts."""
        if self.database.is_sqlite:
            return time.time()
        return float(connection.scalars(sa.text("SELECT extract(epoch FROM now())")).one())
