"""Connections to SQLite or PostgreSQL, used from threads so that the event loop never waits."""

import asyncio
import os
import socket
import sqlite3
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar
from weakref import WeakSet

import sqlalchemy as sa

from ocrserve.errors import StorageFull
from ocrserve.jobs.location import database_unavailable, postgres_url, reason_of, sqlite_path
from ocrserve.settings import Settings
from ocrserve.storage.folder_store import PRIVATE_FILE, make_folder
from ocrserve.storage.threads import DaemonExecutor

P = ParamSpec("P")
T = TypeVar("T")

THREADS = 4
SQLITE_SECONDS, POSTGRES_SECONDS = 60, 10
"""The longest call. SQLite has one writer, so its calls may have to wait for a large deletion."""
RECONNECT_SECONDS = 0.5
POSTGRES_DISK_FULL = "53100"
POSTGRES_DEFAULTS = {
    "application_name": "ocrserve",
    "connect_timeout": "5",
    # A server that vanishes without a word is noticed in seconds, not hours.
    "tcp_user_timeout": "15000",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
}
SQLITE_PRAGMAS = (
    "busy_timeout=30000",
    "auto_vacuum=FULL",  # Erasing a job gives its space back.
    "journal_mode=WAL",
    "secure_delete=ON",
    "foreign_keys=ON",
)


def _is_disk_full(error: Exception) -> bool:
    cause = getattr(error, "orig", None)
    return (
        getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL
        or getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    )


class Database:
    def __init__(self, settings: Settings) -> None:
        self.last_fault = ""
        self._closing = threading.Event()
        self._threads = DaemonExecutor(THREADS, "database")
        self._disconnected = False
        self._dbos_connections: WeakSet[Any] = WeakSet()
        self._connecting = threading.Lock()
        if url := postgres_url(settings):
            parsed = sa.make_url(url)
            self.url = parsed.set(query={**POSTGRES_DEFAULTS, **parsed.query})
        else:
            path = sqlite_path(settings)
            make_folder(path.parent)
            if not path.exists():  # Closing an existing one would drop SQLite's locks on it.
                os.close(os.open(path, os.O_CREAT, PRIVATE_FILE))
            self.url = sa.URL.create("sqlite", database=str(path))
        self.is_sqlite = not url
        self._timeout = SQLITE_SECONDS if self.is_sqlite else POSTGRES_SECONDS
        self.engine = self._engine(synchronous="FULL")
        # Only DBOS writes through this one, and a power cut may safely undo its last claims.
        self.dbos_engine = self._engine(synchronous="NORMAL")
        if not self.is_sqlite:
            sa.event.listen(self.dbos_engine, "do_connect", self._connect_for_dbos)

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Raises StorageFull or StorageUnavailable, after which a write may or may not stand."""
        with self._as_storage_errors():
            async with asyncio.timeout(self._timeout):
                return await asyncio.wrap_future(self._threads.submit(function, *args, **kwargs))

    def fetch_blocking(self, query: sa.Executable) -> list[Any]:
        """The first column of a query, for a caller that is itself in a thread."""

        def fetch() -> list[Any]:
            with self.engine.connect() as connection:
                return list(connection.scalars(query))

        with self._as_storage_errors():
            return self._threads.submit(fetch).result(self._timeout)

    def scrub(self) -> None:
        """Empties SQLite's log, which still holds what has just been erased."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def stop_reconnecting(self) -> None:
        self._closing.set()

    def disconnect_dbos(self) -> None:
        """Breaks DBOS's connections. Python waits at exit for its threads, and they would wait for
        a frozen server for ever."""
        self.stop_reconnecting()
        with self._connecting:
            self._disconnected = True
            for connection in list(self._dbos_connections):
                with suppress(Exception), socket.socket(fileno=os.dup(connection.fileno())) as own:
                    own.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._threads.shutdown()
        self.engine.dispose()
        self.dbos_engine.dispose()
        self.disconnect_dbos()

    @contextmanager
    def _as_storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, TimeoutError, ConnectionAbortedError) as error:
            silent = isinstance(error, TimeoutError)
            self.last_fault = "it does not answer" if silent else reason_of(error)
            if _is_disk_full(error):
                raise StorageFull(
                    "The disk of the jobs' database is full. Give it room, then try again."
                ) from error
            raise database_unavailable() from error

    def _engine(self, synchronous: str) -> sa.Engine:
        # The number of threads bounds the number of connections.
        engine = sa.create_engine(
            self.url, max_overflow=-1, pool_pre_ping=not self.is_sqlite, hide_parameters=True
        )

        def prepare(connection: sqlite3.Connection, _: object) -> None:
            connection.isolation_level = "IMMEDIATE"
            for pragma in (*SQLITE_PRAGMAS, f"synchronous={synchronous}"):
                connection.execute(f"PRAGMA {pragma}")

        if self.is_sqlite:
            sa.event.listen(engine, "connect", prepare)
        return engine

    def _connect_for_dbos(self, dialect: Any, _: object, args: Any, kwargs: Any) -> Any:
        """Left to itself, DBOS sleeps up to 90 s between tries, and holds up a shutdown."""
        while not self._disconnected:
            try:
                connection = dialect.connect(*args, **kwargs)
            except dialect.loaded_dbapi.OperationalError:
                if self._closing.wait(RECONNECT_SECONDS):
                    break
                continue
            with self._connecting:
                if not self._disconnected:
                    self._dbos_connections.add(connection)
                    return connection
            connection.close()
        raise ConnectionAbortedError("the service is stopping")


class _HasDatabase(Protocol):
    database: Database


S = TypeVar("S", bound=_HasDatabase)


def transaction(
    method: Callable[Concatenate[S, sa.Connection, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """Makes a method that takes a connection into a coroutine that runs it in one transaction."""

    @wraps(method)
    async def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with self.database.engine.begin() as connection:
                return method(self, connection, *args, **kwargs)

        return await self.database.call(run)

    return call
