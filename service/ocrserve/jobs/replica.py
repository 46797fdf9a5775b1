"""This process as one of the replicas that read pages: it joins, watches the others, and leaves."""

import asyncio
import logging
import time
import uuid
from contextlib import suppress

from ocrserve.jobs.blame import DISAPPEARANCE
from ocrserve.jobs.ledger import Ledger
from ocrserve.jobs.queue import Consumer, PageId
from ocrserve.jobs.reader import LAST_WRITES_SECONDS, PASSING_FAULTS, Reader
from ocrserve.pipeline import Pipeline
from ocrserve.storage.blobs import Blobs

BEATS_PER_TIMEOUT = 6
BEATS_BEFORE_TAKEOVER = 3
"""After an outage of the database every replica looks dead, until it has had time to beat."""
LEAST_SPARE_PAGES = 2

log = logging.getLogger(__name__)


def capacity(page_window: int) -> int:
    """More than the window, so that the engine never waits for the database."""
    return page_window + max(page_window // 2, LEAST_SPARE_PAGES)


class Replica:
    def __init__(self, pipeline: Pipeline, blobs: Blobs, ledger: Ledger) -> None:
        self.id = uuid.uuid4().hex
        self.reader = Reader(pipeline, blobs, ledger)
        self.consumer = Consumer(ledger.database, self.id, self.reader.read)
        self._pipeline, self._ledger, self._queue = pipeline, ledger, ledger.queue
        self._timeout = pipeline.settings.takeover_timeout
        self.beat_seconds = self._timeout / BEATS_PER_TIMEOUT
        self._next_beat = 0.0
        self._beats_in_a_row = 0
        self._capacity = 0
        self._joined = self._left = False
        self._strays: set[PageId] = set()

    async def tend(self) -> None:
        """Call it about once a second. Raises what the database does."""
        if self.reader.halted:
            await self.leave()
        elif self._pipeline.ready:
            if time.monotonic() >= self._next_beat:
                await self._beat()
                self._next_beat = time.monotonic() + self.beat_seconds
            await self.reader.drop_ended_jobs()

    def lost_contact(self) -> None:
        self._beats_in_a_row = 0

    async def leave(self) -> None:
        """Hands our pages back, so that no replica has to wait for them or suspects them."""
        if self._left:
            return
        await self.reader.stop()
        self._ledger.database.stop_reconnecting()
        await asyncio.to_thread(self.consumer.stop)
        if self._capacity:  # Until that is set, we take no page.
            with suppress(TimeoutError, *PASSING_FAULTS):
                async with asyncio.timeout(LAST_WRITES_SECONDS):
                    claims = await self._queue.claims()
                    await self._queue.put_back(page for page in claims if claims[page] == self.id)
        self._left = True

    async def _beat(self) -> None:
        # Claims first: a replica beats before it claims, so a new one cannot look dead.
        claims = await self._queue.claims()
        alive = await self._ledger.beat(self.id, self._pipeline.page_window, self._timeout)
        self._beats_in_a_row += 1
        if (wanted := capacity(max(alive.values()))) != self._capacity:
            await self._queue.set_capacity(wanted)
            self._capacity = wanted
        if not self._joined:
            await asyncio.to_thread(self.consumer.start)
            self._joined = True
        if self._beats_in_a_row > BEATS_BEFORE_TAKEOVER:
            await self._take_over(set(claims.values()) - set(alive))
            await self._ledger.forget_replicas(self._timeout)
        await self._put_back_strays({page for page in claims if claims[page] == self.id})
        if not claims:
            await self._rebuild_queue()
        self.consumer.wake()

    async def _take_over(self, silent: set[str]) -> None:
        if silent and (orphans := await asyncio.to_thread(self.consumer.take_over, silent)):
            log.warning("Taking over %d pages of a replica that has gone silent", len(orphans))
            await self._ledger.strike(orphans, DISAPPEARANCE, below=self.reader.blame.suspect_at)

    async def _put_back_strays(self, claimed: set[PageId]) -> None:
        """A fault, such as a full disk, can make DBOS lose a workflow that it has claimed."""
        strays = {page for page in claimed if not self.reader.holds(page)}
        if lost := strays & self._strays:
            await self._queue.put_back(lost)
        self._strays = strays - lost

    async def _rebuild_queue(self) -> None:
        """Makes the workflows again for unread pages that have none."""
        # Jobs first: each is stored together with its workflows, so a new one cannot look lost.
        if (unfinished := await self._ledger.unfinished(None)) and await self._queue.is_empty():
            for job in unfinished:
                await self._queue.forget(job.id, job.numbers)
                await self._ledger.requeue(job)
