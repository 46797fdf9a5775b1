"""Each owner's unread pages, kept as a count so that a submission need not visit every job."""

import sqlalchemy as sa

from ocrserve.errors import Overloaded
from ocrserve.jobs.database import Database, transaction
from ocrserve.jobs.queue import PAGES_PER_TURN
from ocrserve.jobs.records import Job
from ocrserve.jobs.schema import BY_AGE, UNFINISHED, backlog, jobs, versions

_ADD = sa.text("""
    INSERT INTO ocrserve_backlog (owner, pages, turn) VALUES (:owner, :pages, 0)
    ON CONFLICT (owner) DO UPDATE SET pages = ocrserve_backlog.pages + :pages RETURNING turn
""")
_REMOVE = sa.text("""
    UPDATE ocrserve_backlog
    SET pages = pages - :pages, turn = CASE WHEN turn < :turn THEN :turn ELSE turn END
    WHERE owner = :owner
""")
_COUNT = sa.text(f"""
    INSERT INTO ocrserve_backlog (owner, pages, turn)
    SELECT owner, sum(pages_total - pages_done), min(first_turn + pages_done / {PAGES_PER_TURN})
    FROM ocrserve_jobs WHERE finished_at IS NULL GROUP BY owner
    ON CONFLICT (owner) DO UPDATE SET pages = excluded.pages, turn = excluded.turn
""")


def _waiting(connection: sa.Connection) -> dict[str, int]:
    rows = connection.execute(backlog.select().where(backlog.c.pages > 0))
    return {row.owner: row.pages for row in rows}


class Backlog:
    """The methods that are not coroutines are steps of the ledger's transactions."""

    def __init__(self, database: Database, limit: int) -> None:
        self.database, self._limit = database, limit

    def lock(self, connection: sa.Connection) -> None:
        """Keeps out other submissions until the transaction ends."""
        connection.execute(versions.update().values(version=versions.c.version))

    def require_room(self, connection: sa.Connection, job: Job) -> None:
        """A full queue refuses only the owners that have more than an equal share of it.

        An owner with nothing waiting is never refused, or a job over the limit could not get in.
        """
        waiting = _waiting(connection)
        own, total = waiting.get(job.owner, 0), sum(waiting.values())
        full = total + job.pages_total > self._limit
        if own and full and own + job.pages_total > self._limit / len(waiting):
            raise Overloaded(
                f"{total} pages of jobs are waiting, {own} of them yours, and the limit is "
                f"{self._limit}. Try again later, or raise OCRSERVE_MAX_QUEUED_PAGES."
            )

    def add(self, connection: sa.Connection, job: Job) -> int:
        """Gives the job's first turn: the one after the turn that its owner's jobs have reached."""
        return connection.scalars(_ADD, {"owner": job.owner, "pages": job.pages_total}).one() + 1

    def remove(self, connection: sa.Connection, owner: str, pages: int, turn: int = 0) -> None:
        connection.execute(_REMOVE, {"owner": owner, "pages": pages, "turn": turn})

    def count_again(self, connection: sa.Connection) -> None:
        """In a rolling update, replicas that still run format 1 do not keep the counts."""
        self.lock(connection)
        # This also waits for the pages that are being recorded, so that none is counted twice.
        connection.execute(backlog.update().values(pages=0, turn=0))
        connection.execute(_COUNT)

    @transaction
    def recount(self, connection: sa.Connection) -> None:
        self.count_again(connection)

    @transaction
    def measure(self, connection: sa.Connection) -> tuple[int, float | None]:
        """The unread pages of all owners, and when the oldest unfinished job was made."""
        oldest = sa.select(jobs.c.created_at).where(UNFINISHED).order_by(*BY_AGE).limit(1)
        return sum(_waiting(connection).values()), connection.scalar(oldest)
