"""Makes the workflows again for unread pages that have none, however busy the queue is."""

import logging
from itertools import islice

import sqlalchemy as sa

from ocrserve.jobs.database import transaction
from ocrserve.jobs.ledger import QUEUED_AHEAD, Ledger, job_of
from ocrserve.jobs.queue import PAGES_PER_TURN, PageId
from ocrserve.jobs.records import Job
from ocrserve.jobs.schema import BY_AGE, UNFINISHED, jobs, pages

PAGES_PER_STEP = 500
"""Keeps a step's cost the same, however long the queue is."""
DUE_PAGES = QUEUED_AHEAD - PAGES_PER_TURN
"""So many of a job's next pages should be in the queue, even when pages end out of order."""

log = logging.getLogger(__name__)


def _unread(connection: sa.Connection, job: Job) -> list[int]:
    query = sa.select(pages.c.number).where(pages.c.job_id == job.id)
    read = set(connection.scalars(query)) if job.pages_done else set()
    return list(islice((number for number in job.numbers if number not in read), DUE_PAGES))


class QueueRepair:
    """Goes through the unfinished jobs, oldest first, and then starts again."""

    def __init__(self, ledger: Ledger) -> None:
        self.database, self._queue = ledger.database, ledger.queue
        self._after = ""

    async def step(self) -> bool:
        """True if it found something to repair."""
        due, self._after = await self._due_pages(self._after)
        missing: dict[str, list[int]] = {}
        for page in sorted(await self._queue.missing(due) if due else ()):
            missing.setdefault(page.job_id, []).append(page.number)
        repaired = 0
        for job_id, numbers in missing.items():
            await self._queue.forget(job_id, numbers)
            repaired += await self._queue_again(job_id, numbers)
        if repaired:
            log.warning("%d pages of jobs were not in the queue, and have been added", repaired)
        return bool(repaired)

    @transaction
    def _due_pages(self, connection: sa.Connection, after: str) -> tuple[list[PageId], str]:
        """Also gives the job after which the next step goes on."""
        query = jobs.select().where(UNFINISHED, jobs.c.id > after).order_by(*BY_AGE)
        due: list[PageId] = []
        for job in map(job_of, connection.execute(query.limit(PAGES_PER_STEP)).all()):
            due += [PageId(job.id, number) for number in _unread(connection, job)]
            if len(due) >= PAGES_PER_STEP:
                return due, job.id
        return due, ""

    @transaction
    def _queue_again(self, connection: sa.Connection, job_id: str, numbers: list[int]) -> int:
        """Leaves out the pages whose workflows ended only because they have just been read."""
        row = connection.execute(jobs.select().filter_by(id=job_id)).first()
        if row is None or row.finished_at is not None:
            return 0
        job = job_of(row)
        lost = sorted(set(numbers).intersection(_unread(connection, job)))
        self._queue.add(connection, job, lost, row.first_turn + job.pages_done // PAGES_PER_TURN)
        return len(lost)
