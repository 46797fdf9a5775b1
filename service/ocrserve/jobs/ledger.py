"""What we know of jobs, their pages and the replicas: every query, each one transaction."""

import time
from bisect import bisect_left
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from ocrserve.document import Page, PageStatus
from ocrserve.errors import IdempotencyConflict, Overloaded
from ocrserve.jobs import records, schema
from ocrserve.jobs.database import Database, transaction
from ocrserve.jobs.queue import PAGES_PER_TURN, PageId, Queue
from ocrserve.jobs.records import Job, JobStatus
from ocrserve.jobs.schema import jobs, pages, replicas, strikes, versions
from ocrserve.settings import Settings

QUEUED_AHEAD = 4 * PAGES_PER_TURN
"""A job's pages are queued as it goes, so that a long one holds no lock for long."""

_UNFINISHED = jobs.c.finished_at.is_(None)
_BACKLOG = sa.select(
    sa.func.coalesce(sa.func.sum(jobs.c.pages_total - jobs.c.pages_done), 0),
    sa.func.min(jobs.c.created_at),
    sa.func.coalesce(sa.func.min(jobs.c.first_turn + jobs.c.pages_done.op("/")(PAGES_PER_TURN)), 0),
).where(_UNFINISHED)

# What runs for every page is plain text, which costs a fraction of an expression.
_STATE_OF_PAGE = sa.text("""
    SELECT job.*, coalesce(strikes, 0) AS strikes FROM ocrserve_jobs AS job
    LEFT JOIN ocrserve_strikes ON job_id = id AND number = :number
    WHERE id = :job_id AND finished_at IS NULL
    AND NOT EXISTS (SELECT 1 FROM ocrserve_pages WHERE job_id = :job_id AND number = :number)
""")
_COUNT_PAGE = sa.text("""
    UPDATE ocrserve_jobs
    SET pages_done = pages_done + 1, pages_failed = pages_failed + :failed, model = :model
    WHERE id = :job_id AND finished_at IS NULL RETURNING pages_done, pages_failed, pages_total
""")
_ADD_PAGE = sa.text("""
    INSERT INTO ocrserve_pages (job_id, number, page) VALUES (:job_id, :number, :page)
    ON CONFLICT DO NOTHING RETURNING number
""")
_STRIKE = sa.text("""
    INSERT INTO ocrserve_strikes (job_id, number, strikes)
    SELECT id, :number, :count FROM ocrserve_jobs WHERE id = :job_id AND finished_at IS NULL
    ON CONFLICT (job_id, number) DO UPDATE SET strikes = ocrserve_strikes.strikes + :count
    WHERE ocrserve_strikes.strikes < :below
""")
_BEAT = sa.text("""
    INSERT INTO ocrserve_replicas (id, page_window, seen_at) VALUES (:id, :page_window, :now)
    ON CONFLICT (id) DO UPDATE SET seen_at = :now
""")


class Backlog(NamedTuple):
    pages: int
    oldest: float | None
    """When the oldest unfinished job was made."""
    turn: int
    """The earliest turn that is not over."""


def _job(row: sa.Row[Any]) -> Job:
    values = {name: row._mapping[name] for name in Job.__dataclass_fields__}
    values.update(status=JobStatus(row.status), options=records.decode_options(row.options))
    return Job(**values)


def _first_job(connection: sa.Connection, statement: sa.Executable) -> Job | None:
    row = connection.execute(statement).first()
    return _job(row) if row else None


def _ending(job_id: str, status: JobStatus, **values: Any) -> sa.Update:
    return (
        jobs.update()
        .where(jobs.c.id == job_id)
        .values(status=status.value, finished_at=time.time(), sealed_password=None, **values)
    )


class Ledger:
    def __init__(self, settings: Settings) -> None:
        """Connects and migrates, so call it in a thread."""
        self._max_queued_pages = settings.max_queued_pages
        self.database = Database(settings)
        try:
            with self.database.engine.begin() as connection:
                schema.migrate(connection)
            self.queue = Queue(self.database)
        except BaseException:
            self.database.close()
            raise

    # Jobs

    @transaction
    def admit(self, connection: sa.Connection, job: Job) -> Job | None:
        """The earlier job that this one repeats, if any. Raises the error that refuses it."""
        return self._admit(connection, job)

    @transaction
    def add(self, connection: sa.Connection, job: Job) -> Job:
        """Stores and queues the job, unless it repeats an earlier one, which is then returned."""
        connection.execute(versions.update().values(version=versions.c.version))  # As a lock.
        if earlier := self._admit(connection, job):
            return earlier
        turn = Backlog(*connection.execute(_BACKLOG).one()).turn + 1
        stored = {"status": job.status.value, "options": records.encode_options(job.options)}
        connection.execute(jobs.insert().values(vars(job) | stored | {"first_turn": turn}))
        self.queue.add(connection, job.id, job.numbers[:QUEUED_AHEAD], turn)
        return job

    def _admit(self, connection: sa.Connection, job: Job) -> Job | None:
        same_key = jobs.select().where(jobs.c.idempotency_key == job.idempotency_key)
        if job.idempotency_key and (earlier := _first_job(connection, same_key)):
            if earlier.fingerprint != job.fingerprint:
                raise IdempotencyConflict(
                    f"That Idempotency-Key made job {earlier.id}, from another document or with "
                    "other options. Use a new key for each submission."
                )
            return earlier
        waiting = Backlog(*connection.execute(_BACKLOG).one()).pages
        # An empty queue takes any job, or one that is over the cap could never get in.
        if waiting and waiting + job.pages_total > self._max_queued_pages:
            raise Overloaded(
                f"{waiting} pages of jobs are waiting, and the limit is {self._max_queued_pages}. "
                "Try again later, or raise OCRSERVE_MAX_QUEUED_PAGES."
            )
        return None

    @transaction
    def find(self, connection: sa.Connection, owner: str, job_id: str) -> Job | None:
        return _first_job(connection, jobs.select().filter_by(id=job_id, owner=owner))

    @transaction
    def newest(
        self,
        connection: sa.Connection,
        owner: str,
        status: JobStatus | None,
        before: str | None,
        limit: int,
    ) -> list[Job]:
        query = jobs.select().filter_by(owner=owner).order_by(jobs.c.id.desc()).limit(limit)
        if status:
            query = query.filter_by(status=status.value)
        if before:
            query = query.where(jobs.c.id < before)
        return [_job(row) for row in connection.execute(query)]

    @transaction
    def cancel(self, connection: sa.Connection, job_id: str) -> bool:
        """Leaves only the fact that the job was cancelled. False if it had already ended."""
        blank = dict.fromkeys(("filename", "idempotency_key", "fingerprint"))
        ending = _ending(job_id, JobStatus.CANCELLED, options="{}", **blank)
        if not connection.execute(ending.where(_UNFINISHED)).rowcount:
            return False
        for table in (pages, strikes):
            connection.execute(table.delete().filter_by(job_id=job_id))
        return True

    @transaction
    def remove(self, connection: sa.Connection, job_id: str) -> None:
        connection.execute(jobs.delete().filter_by(id=job_id))

    @transaction
    def ended_before(self, connection: sa.Connection, moment: float, limit: int) -> list[Job]:
        query = jobs.select().where(jobs.c.finished_at < moment).limit(limit)
        return [_job(row) for row in connection.execute(query)]

    @transaction
    def existing(self, connection: sa.Connection, ids: Collection[str]) -> set[str]:
        return set(connection.scalars(sa.select(jobs.c.id).where(jobs.c.id.in_(ids))))

    @transaction
    def unfinished(self, connection: sa.Connection, ids: Collection[str] | None) -> list[Job]:
        """Those among `ids`, or all."""
        query = jobs.select().where(_UNFINISHED, sa.true() if ids is None else jobs.c.id.in_(ids))
        return [_job(row) for row in connection.execute(query)]

    @transaction
    def backlog(self, connection: sa.Connection) -> Backlog:
        return Backlog(*connection.execute(_BACKLOG).one())

    @transaction
    def requeue(self, connection: sa.Connection, job: Job) -> None:
        read = set(connection.scalars(sa.select(pages.c.number).where(pages.c.job_id == job.id)))
        unread = [number for number in job.numbers if number not in read]
        self.queue.add(connection, job.id, unread, first_turn=1)

    # Pages

    @transaction
    def begin(self, connection: sa.Connection, page: PageId) -> tuple[Job, int] | None:
        """The page's job and its strikes, or None if the page is no longer wanted."""
        row = connection.execute(_STATE_OF_PAGE, page._asdict()).first()
        if row is None:
            return None
        if row.status == JobStatus.QUEUED:
            connection.execute(
                jobs.update()
                .filter_by(id=page.job_id, status=row.status)
                .values(status=JobStatus.RUNNING.value, started_at=time.time())
            )
        job = _job(row)
        index = bisect_left(numbers := job.numbers, page.number)
        if index % PAGES_PER_TURN == 0:  # The first page of a turn queues a later turn.
            later = index + QUEUED_AHEAD
            turn = row.first_turn + later // PAGES_PER_TURN
            self.queue.add(connection, job.id, numbers[later : later + PAGES_PER_TURN], turn)
        return job, row.strikes

    @transaction
    def record(self, connection: sa.Connection, job_id: str, page: Page, model: str) -> Job | None:
        """Keeps the first reading of a page and drops any other. Gives the job if that ends it."""
        failed = page.status is PageStatus.FAILED
        # The job's row comes first: its lock orders this against a cancellation.
        counts = connection.execute(
            _COUNT_PAGE, {"job_id": job_id, "failed": int(failed), "model": model}
        ).first()
        if counts is None:
            return None
        stored = {"job_id": job_id, "number": page.number, "page": records.encode_page(page)}
        if connection.execute(_ADD_PAGE, stored).first() is None:
            connection.rollback()
            return None
        if counts.pages_done < counts.pages_total:
            return None
        connection.execute(strikes.delete().filter_by(job_id=job_id))
        if counts.pages_failed < counts.pages_total:
            ending = _ending(job_id, JobStatus.SUCCEEDED)
        else:
            error = f"No page could be read. Page {page.number}: {page.warnings[-1].message}"
            ending = _ending(job_id, JobStatus.FAILED, error=error)
        return _first_job(connection, ending.returning(*jobs.c))

    @transaction
    def pages_of(self, connection: sa.Connection, job_id: str) -> tuple[Page, ...]:
        query = sa.select(pages.c.page).where(pages.c.job_id == job_id).order_by(pages.c.number)
        return tuple(map(records.decode_page, connection.scalars(query)))

    @transaction
    def strike(
        self, connection: sa.Connection, struck: Iterable[PageId], count: int, below: int
    ) -> None:
        """Adds `count` strikes to each page that has fewer than `below`."""
        for page in sorted(struck):
            connection.execute(_STRIKE, page._asdict() | {"count": count, "below": below})

    # Replicas

    @transaction
    def beat(
        self, connection: sa.Connection, replica_id: str, page_window: int, timeout: float
    ) -> dict[str, int]:
        """Says that this replica is alive, and gives the page window of each that is."""
        now = self._now(connection)
        connection.execute(_BEAT, {"id": replica_id, "page_window": page_window, "now": now})
        known = connection.execute(replicas.select()).all()
        # Either way, or a clock that was set back would keep a dead replica alive.
        return {row.id: row.page_window for row in known if abs(now - row.seen_at) < timeout}

    @transaction
    def forget_replicas(self, connection: sa.Connection, timeout: float) -> None:
        silence = sa.func.abs(replicas.c.seen_at - self._now(connection))
        connection.execute(replicas.delete().where(silence > timeout))

    def _now(self, connection: sa.Connection) -> float:
        """One clock for all hosts."""
        if self.database.is_sqlite:
            return time.time()
        return float(connection.scalars(sa.text("SELECT extract(epoch FROM now())")).one())
