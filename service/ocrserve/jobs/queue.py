"""The DBOS queue, with one workflow for each page.

DBOS decides which replica has a page. What was read is in our own tables, so a workflow has no
steps and no result, can safely run twice, and can be made again from those tables.

Each owner has a partition. DBOS picks among partitions at random, and within one by turn.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from dbos import error as dbos_error

from ocrserve.jobs.database import Database
from ocrserve.jobs.records import Job

APPLICATION, QUEUE, WORKFLOW = "ocrserve", "ocrserve_pages", "read_page"
WORKFLOW_VERSION = "1"
"""The same in every release, so that each takes over the others' pages."""
PAGES_PER_TURN = 32
"""An owner's jobs take turns, so that a small one does not wait for the whole of a large one."""
IDS_PER_STATEMENT = 1000
DBOS_THREADS = 4
WAKE_SECONDS = 0.05
"""Pages that end within this time are replaced by one query."""
LISTENER_SECONDS = 0.25
"""DBOS's listener has nothing to do here, but a shutdown waits for its sleep to end."""

_one_per_process = threading.Lock()


class PageId(NamedTuple):
    job_id: str
    number: int

    @property
    def workflow_id(self) -> str:
        return f"{self.job_id}-{self.number}"

    @classmethod
    def of(cls, workflow_id: str) -> Self:
        job_id, _, number = workflow_id.partition("-")
        return cls(job_id, int(number))


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Ending a job deletes its workflows, and DBOS complains of those that were running."""
    expected = (dbos_error.DBOSNonExistentWorkflowError, ConnectionAbortedError)
    return not (record.exc_info and isinstance(record.exc_info[1], expected))


_dbos_log = logging.getLogger("dbos")
_dbos_log.addHandler(logging.NullHandler())  # Or it adds its own, and bypasses ours.
_dbos_log.addFilter(_is_unexpected)
_dbos_log.setLevel(logging.ERROR)


class PageQueue:
    """Works whether or not this replica reads pages."""

    def __init__(self, database: Database) -> None:
        DBOS.migrate(database.url.render_as_string(hide_password=False))
        self._call = database.call
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        self._list = partial(self._client.list_workflows, load_input=False, load_output=False)

    def add(
        self, connection: sa.Connection, job: Job, numbers: Sequence[int], first_turn: int
    ) -> None:
        """Leaves alone a page that has a workflow already, even a finished one."""
        for index, number in enumerate(numbers):
            page = PageId(job.id, number)
            options = EnqueueOptions(
                workflow_name=WORKFLOW,
                queue_name=QUEUE,
                app_version=WORKFLOW_VERSION,
                workflow_id=page.workflow_id,
                queue_partition_key=job.owner,
                priority=first_turn + index // PAGES_PER_TURN,
            )
            self._client.enqueue_in_transaction(connection, options, *page)

    async def forget(self, job_id: str, numbers: Sequence[int]) -> None:
        ids = [PageId(job_id, number).workflow_id for number in numbers]
        for start in range(0, len(ids), IDS_PER_STATEMENT):
            await self._call(self._client.delete_workflows, ids[start : start + IDS_PER_STATEMENT])

    async def set_capacity(self, per_owner: int, in_all: int) -> None:
        """How many pages a replica holds at once. DBOS keeps one figure for all replicas."""
        await self._call(
            self._client.register_queue,
            QUEUE,
            partition_worker_concurrency=per_owner,
            worker_concurrency=in_all,
        )

    async def claims(self) -> dict[PageId, str]:
        """The pages that are out, and the replica that has each."""
        pending = await self._call(self._list, queue_name=QUEUE, status="PENDING")
        return {PageId.of(claim.workflow_id): claim.executor_id or "" for claim in pending}

    async def missing(self, pages: Sequence[PageId]) -> set[PageId]:
        """Those that no workflow will read. Format 1's workflows have no partition, so none is
        ever taken from the queue."""
        found = await self._call(self._list, workflow_ids=[page.workflow_id for page in pages])
        return set(pages) - {
            PageId.of(workflow.workflow_id)
            for workflow in found
            if workflow.status in ("ENQUEUED", "PENDING") and workflow.queue_partition_key
        }

    async def put_back(self, pages: Iterable[PageId]) -> None:
        def resume() -> None:
            for page in pages:  # One at a time, since a missing one would fail them all.
                try:
                    self._client.resume_workflow(page.workflow_id)
                except dbos_error.DBOSNonExistentWorkflowError:
                    continue

        await self._call(resume)


class Consumer:
    """Takes pages from the queue. All but `wake` block, so call them in a thread.

    Launched outside our event loop, DBOS runs one of its own and leaves our executor alone.
    """

    def __init__(
        self,
        database: Database,
        replica_id: str,
        read: Callable[[PageId], Coroutine[Any, Any, None]],
    ) -> None:
        self._database, self._replica_id, self._read = database, replica_id, read
        self._loop = asyncio.get_running_loop()
        self._changing = threading.RLock()
        self._launched = self._waking = False

    def start(self) -> None:
        with self._changing:
            if not _one_per_process.acquire(blocking=False):
                raise RuntimeError("another service in this process is already running jobs")
            self._launched = True
            try:
                self._launch()
            except BaseException:
                self.stop()
                raise

    def stop(self) -> None:
        """Pages that are out stay claimed."""
        with self._changing:
            if self._launched:
                self._launched = False
                # DBOS reports as errors the workflows that it was starting, which we put back.
                _dbos_log.disabled = True
                try:
                    DBOS.destroy(destroy_registry=True)
                finally:
                    _dbos_log.disabled = False
                    _one_per_process.release()

    def take_over(self, replica_ids: Iterable[str]) -> list[PageId]:
        """Queues their pages again. Where several replicas try, each page is given to one."""
        return [PageId.of(page.workflow_id) for page in DBOS.recover_workflows([*replica_ids])]

    def wake(self) -> None:
        """Look for pages now, instead of at the next poll."""
        self._waking = False
        # Never waits: there is nothing to wake while DBOS is starting or stopping.
        if self._changing.acquire(blocking=False):
            try:
                if self._launched:
                    DBOS.wake_queue(QUEUE)
            finally:
                self._changing.release()

    def _wake_soon(self, workflow: asyncio.Task[Any]) -> None:
        if not self._waking:
            self._waking = True
            workflow.get_loop().call_later(WAKE_SECONDS, self.wake)

    def _launch(self) -> None:
        # The reader bounds a page's tries, and knows which of them were the page's fault.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        async def read_page(job_id: str, number: int) -> None:
            workflow = asyncio.current_task()
            assert workflow is not None
            workflow.add_done_callback(self._wake_soon)
            reading = self._read(PageId(job_id, number))
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(reading, self._loop))

        DBOS(
            config={
                "name": APPLICATION,
                "application_version": WORKFLOW_VERSION,
                "executor_id": self._replica_id,
                # With an engine given, DBOS reads only the kind of database from the URL.
                "system_database_url": (
                    "sqlite:///unused" if self._database.is_sqlite else "postgresql://-@unused/-"
                ),
                "system_database_engine": self._database.dbos_engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": LISTENER_SECONDS,
                "max_executor_threads": DBOS_THREADS,
                "enable_otlp": False,
                "log_level": "ERROR",
            }
        )
        DBOS.listen_queues([QUEUE])
        DBOS.launch()


Queue = PageQueue
"""Its earlier name."""
