"""Our tables. They and the blobs are the whole stored format: DBOS's tables can be rebuilt."""

import sqlalchemy as sa

IS_PARTIAL = """substr(page, 1, 40) LIKE '%"status":"partial"%'"""
"""True of a partial page, whose JSON begins with its number and status. Format 2 has an index on
this very text, which counts such pages whichever release wrote them."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE ocrserve_jobs (
            id TEXT PRIMARY KEY,
            owner TEXT NOT NULL,
            status TEXT NOT NULL,
            filename TEXT,
            options TEXT NOT NULL,
            page_count INTEGER NOT NULL,
            pages_total INTEGER NOT NULL,
            pages_done INTEGER NOT NULL,
            pages_failed INTEGER NOT NULL,
            first_turn INTEGER NOT NULL,
            created_at DOUBLE PRECISION NOT NULL,
            started_at DOUBLE PRECISION,
            finished_at DOUBLE PRECISION,
            model TEXT,
            error TEXT,
            sealed_password TEXT,
            idempotency_key TEXT UNIQUE,
            fingerprint TEXT
        )""",
        "CREATE INDEX ocrserve_jobs_by_owner ON ocrserve_jobs (owner, id)",
        "CREATE INDEX ocrserve_jobs_by_end ON ocrserve_jobs (finished_at)",
        """CREATE TABLE ocrserve_pages (
            job_id TEXT NOT NULL REFERENCES ocrserve_jobs ON DELETE CASCADE,
            number INTEGER NOT NULL,
            page TEXT NOT NULL,
            PRIMARY KEY (job_id, number)
        )""",
        """CREATE TABLE ocrserve_strikes (
            job_id TEXT NOT NULL REFERENCES ocrserve_jobs ON DELETE CASCADE,
            number INTEGER NOT NULL,
            strikes INTEGER NOT NULL,
            PRIMARY KEY (job_id, number)
        )""",
        """CREATE TABLE ocrserve_replicas (
            id TEXT PRIMARY KEY,
            page_window INTEGER NOT NULL,
            seen_at DOUBLE PRECISION NOT NULL
        )""",
    ),
    (
        "ALTER TABLE ocrserve_jobs ADD COLUMN pdf_key TEXT",
        "ALTER TABLE ocrserve_jobs ADD COLUMN pdf_warnings TEXT",
        "DROP INDEX ocrserve_jobs_by_end",
        "CREATE INDEX ocrserve_jobs_by_end ON ocrserve_jobs (finished_at, id)",
        f"CREATE INDEX ocrserve_partial_pages ON ocrserve_pages (job_id) WHERE {IS_PARTIAL}",
        """CREATE TABLE ocrserve_backlog (
            owner TEXT PRIMARY KEY,
            pages INTEGER NOT NULL,
            turn INTEGER NOT NULL
        )""",
        "CREATE TABLE ocrserve_store (marker TEXT)",
        "INSERT INTO ocrserve_store (marker) VALUES (NULL)",
        """CREATE TABLE ocrserve_webhooks (
            id TEXT PRIMARY KEY,
            body TEXT NOT NULL,
            attempts INTEGER NOT NULL,
            due_at DOUBLE PRECISION NOT NULL
        )""",
        "CREATE INDEX ocrserve_webhooks_by_time ON ocrserve_webhooks (due_at)",
    ),
)
"""Entry N turns version N into N + 1, on SQLite and on PostgreSQL. Append; never edit."""

MIGRATION_LOCK = int.from_bytes(b"ocrserve")


def _table(name: str, columns: str) -> sa.TableClause:
    return sa.table(f"ocrserve_{name}", *map(sa.column, columns.split()))


versions = _table("format", "version")
jobs = _table(
    "jobs",
    "id owner status filename options page_count pages_total pages_done pages_failed first_turn "
    "created_at started_at finished_at model error sealed_password idempotency_key fingerprint "
    "pdf_key pdf_warnings",
)
pages = _table("pages", "job_id number page")
strikes = _table("strikes", "job_id number strikes")
replicas = _table("replicas", "id page_window seen_at")
backlog = _table("backlog", "owner pages turn")
store = _table("store", "marker")
webhooks = _table("webhooks", "id body attempts due_at")

UNFINISHED = jobs.c.finished_at.is_(None)
BY_AGE = (jobs.c.finished_at, jobs.c.id)
"""The order of unfinished jobs, written so that PostgreSQL takes it from the index."""


class NewerFormat(Exception):
    """The database was written by a later release."""


def migrate(connection: sa.Connection) -> None:
    """Brings the tables up to date, in the caller's transaction, one replica at a time."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
    connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS ocrserve_format (version INTEGER)")
    version = connection.scalar(sa.select(versions.c.version)) or 0
    if version > len(MIGRATIONS):
        raise NewerFormat(
            f"it has format {version}, and this release reads up to {len(MIGRATIONS)}: "
            "upgrade ocrserve"
        )
    if version < len(MIGRATIONS):
        for migration in MIGRATIONS[version:]:
            for statement in migration:
                connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
        connection.execute(versions.delete())
        connection.execute(versions.insert().values(version=len(MIGRATIONS)))
