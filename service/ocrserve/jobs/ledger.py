"""What we know of jobs and their pages. Each method is one transaction."""

import time
from bisect import bisect_left
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from ocrserve.document import Page, PageStatus
from ocrserve.errors import IdempotencyConflict
from ocrserve.jobs import records, schema
from ocrserve.jobs.backlog import Backlog
from ocrserve.jobs.database import Database, transaction
from ocrserve.jobs.outbox import Outbox
from ocrserve.jobs.queue import PAGES_PER_TURN, PageId, PageQueue
from ocrserve.jobs.records import Job, JobStatus
from ocrserve.jobs.schema import UNFINISHED, jobs, pages, strikes
from ocrserve.settings import Settings

QUEUED_AHEAD = 4 * PAGES_PER_TURN
"""A job's pages are queued as it goes, so that a long one holds no lock for long."""

_PAGES_FLAGGED: sa.ColumnClause[int] = sa.literal_column(
    "pages_failed + (SELECT count(*) FROM ocrserve_pages "
    f"WHERE job_id = ocrserve_jobs.id AND {schema.IS_PARTIAL})"
)
_JOBS = sa.select(jobs, _PAGES_FLAGGED.label("pages_flagged"))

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
    WHERE id = :job_id AND finished_at IS NULL
    RETURNING owner, first_turn, pages_done, pages_failed, pages_total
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


def job_of(row: sa.Row[Any]) -> Job:
    values = {name: v for name, v in row._mapping.items() if name in Job.__dataclass_fields__}
    values.update(status=JobStatus(row.status), options=records.decode_options(row.options))
    return Job(**values)


def _first_job(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> Job | None:
    row = connection.execute(_JOBS.where(*where)).first()
    return job_of(row) if row else None


class Ledger:
    def __init__(self, settings: Settings) -> None:
        """Connects and migrates, so call it in a thread."""
        self.database = Database(settings)
        self.backlog = Backlog(self.database, settings.max_queued_pages)
        self.outbox = Outbox(self.database, settings)
        try:
            with self.database.engine.begin() as connection:
                schema.migrate(connection)
                self.backlog.count_again(connection)
            self.queue = PageQueue(self.database)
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
        self.backlog.lock(connection)
        if earlier := self._admit(connection, job):
            return earlier
        turn = self.backlog.add(connection, job)
        values = {name: value for name, value in vars(job).items() if name in jobs.c}
        values.update(status=job.status.value, options=records.encode_options(job.options))
        connection.execute(jobs.insert().values(**values, first_turn=turn))
        self.queue.add(connection, job, job.numbers[:QUEUED_AHEAD], turn)
        return job

    def _admit(self, connection: sa.Connection, job: Job) -> Job | None:
        same_key = jobs.c.idempotency_key == job.idempotency_key
        if job.idempotency_key and (earlier := _first_job(connection, same_key)):
            if earlier.fingerprint != job.fingerprint:
                raise IdempotencyConflict(
                    f"That Idempotency-Key made job {earlier.id}, from another document or with "
                    "other options. Use a new key for each submission."
                )
            return earlier
        self.backlog.require_room(connection, job)
        return None

    @transaction
    def find(self, connection: sa.Connection, owner: str, job_id: str) -> Job | None:
        return _first_job(connection, jobs.c.id == job_id, jobs.c.owner == owner)

    @transaction
    def newest(
        self,
        connection: sa.Connection,
        owner: str,
        status: JobStatus | None,
        before: str | None,
        limit: int,
    ) -> list[Job]:
        query = _JOBS.where(jobs.c.owner == owner).order_by(jobs.c.id.desc()).limit(limit)
        if status:
            query = query.where(jobs.c.status == status.value)
        if before:
            query = query.where(jobs.c.id < before)
        return [job_of(row) for row in connection.execute(query)]

    @transaction
    def cancel(self, connection: sa.Connection, job_id: str) -> bool:
        """Leaves only the fact that the job was cancelled. False if it had already ended."""
        blank = dict.fromkeys(("filename", "idempotency_key", "fingerprint"))
        job = self._end(connection, job_id, JobStatus.CANCELLED, options="{}", **blank)
        if job is None:
            return False
        self.backlog.remove(connection, job.owner, job.pages_total - job.pages_done)
        connection.execute(pages.delete().filter_by(job_id=job_id))
        return True

    def _end(
        self, connection: sa.Connection, job_id: str, status: JobStatus, **values: Any
    ) -> Job | None:
        values.update(status=status.value, finished_at=time.time(), sealed_password=None)
        ending = jobs.update().where(jobs.c.id == job_id, UNFINISHED).values(values)
        if not connection.execute(ending).rowcount:
            return None
        connection.execute(strikes.delete().filter_by(job_id=job_id))
        if job := _first_job(connection, jobs.c.id == job_id):
            self.outbox.add(connection, job)
        return job

    @transaction
    def remove(self, connection: sa.Connection, job_id: str) -> None:
        connection.execute(jobs.delete().filter_by(id=job_id))

    @transaction
    def keep_pdf(self, connection: sa.Connection, job: Job, key: str, warnings: str) -> bool:
        """False if the job has gone, or another replica has given it a PDF in the meantime."""
        unchanged = jobs.update().filter_by(id=job.id, pdf_key=job.pdf_key)
        change = unchanged.values(pdf_key=key, pdf_warnings=warnings)
        return bool(connection.execute(change).rowcount)

    @transaction
    def ended_before(self, connection: sa.Connection, moment: float, limit: int) -> list[Job]:
        query = _JOBS.where(jobs.c.finished_at < moment).limit(limit)
        return [job_of(row) for row in connection.execute(query)]

    @transaction
    def existing(self, connection: sa.Connection, ids: Collection[str]) -> set[str]:
        return set(connection.scalars(sa.select(jobs.c.id).where(jobs.c.id.in_(ids))))

    @transaction
    def ended(self, connection: sa.Connection, ids: Collection[str]) -> set[str]:
        """Those among `ids` that have ended or are gone."""
        # UNFINISHED is left out of the query, or SQLite might go through every unfinished job.
        query = sa.select(jobs.c.id, jobs.c.finished_at).where(jobs.c.id.in_(ids))
        return set(ids) - {row.id for row in connection.execute(query) if row.finished_at is None}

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
        job = job_of(row)
        index = bisect_left(numbers := job.numbers, page.number)
        if index % PAGES_PER_TURN == 0:  # The first page of a turn queues a later turn.
            later = index + QUEUED_AHEAD
            turn = row.first_turn + later // PAGES_PER_TURN
            self.queue.add(connection, job, numbers[later : later + PAGES_PER_TURN], turn)
        return job, row.strikes

    @transaction
    def record(self, connection: sa.Connection, job_id: str, page: Page, model: str) -> Job | None:
        """Keeps the first result of a page and drops any other. Gives the job if that ends it."""
        failed = page.status is PageStatus.FAILED
        stored = {"job_id": job_id, "number": page.number, "page": records.encode_page(page)}
        # The job's row comes first: its lock orders this against a cancellation.
        counts = connection.execute(
            _COUNT_PAGE, {"job_id": job_id, "failed": int(failed), "model": model}
        ).first()
        if counts is None:
            return None
        if connection.execute(_ADD_PAGE, stored).first() is None:
            connection.rollback()
            return None
        turn = counts.first_turn + (counts.pages_done - 1) // PAGES_PER_TURN
        self.backlog.remove(connection, counts.owner, 1, turn)
        if counts.pages_done < counts.pages_total:
            return None
        if counts.pages_failed < counts.pages_total:
            return self._end(connection, job_id, JobStatus.SUCCEEDED)
        error = f"No page could be read. Page {page.number}: {page.warnings[-1].message}"
        return self._end(connection, job_id, JobStatus.FAILED, error=error)

    @transaction
    def numbers_read(self, connection: sa.Connection, job_id: str) -> list[int]:
        query = sa.select(pages.c.number).where(pages.c.job_id == job_id)
        return sorted(connection.scalars(query))

    def load_blocking(self, job_id: str, numbers: Collection[int]) -> list[Page]:
        """These pages, in no order. It blocks, so call it in a thread."""
        query = sa.select(pages.c.page).where(pages.c.job_id == job_id, pages.c.number.in_(numbers))
        stored = self.database.fetch_blocking(query)
        return [records.decode_page(text) for text in stored]

    @transaction
    def strike(
        self, connection: sa.Connection, struck: Iterable[PageId], count: int, below: int
    ) -> None:
        """Adds `count` strikes to each page that has fewer than `below`."""
        for page in sorted(struck):
            connection.execute(_STRIKE, page._asdict() | {"count": count, "below": below})
