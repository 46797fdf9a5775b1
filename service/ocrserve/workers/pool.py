"""Worker processes that take turns between documents; one that fails costs one call."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from ocrserve import metrics
from ocrserve.errors import NotReady, PageError, StartupError
from ocrserve.workers import channel
from ocrserve.workers.process import NeverTaken, WorkerProcess

logger = logging.getLogger(__name__)

ABANDONED_SECONDS = 10
"""How long a call that nobody waits for may keep its worker."""
HOUSEKEEPING_SECONDS = 60
SMALLEST_POOL_WITH_RESERVE = 3
STOPPING = "The service is stopping. Send the document again."

Call = tuple[Callable[..., Any], tuple[Any, ...]]


class _Outcome(Future[Any]):
    give_up_at = math.inf

    def cancel(self) -> bool:
        """A call that has begun cannot be cancelled, but it is then given little time."""
        self.give_up_at = min(self.give_up_at, time.monotonic() + ABANDONED_SECONDS)
        return super().cancel()


@dataclass(eq=False)
class _Task:
    call: Call
    """Encoded by the thread that sends it: a page's words take the event loop too long."""
    timeout: float
    owner: Hashable = None
    urgent: bool = False
    future: _Outcome = field(default_factory=_Outcome)


class _Turns:
    """Waiting tasks. The next is an urgent one, else one whose owner occupies fewest workers."""

    def __init__(self, workers: int) -> None:
        # One document's slow pages never occupy every worker, where one can be spared.
        self._share = workers - 1 if workers >= SMALLEST_POOL_WITH_RESERVE else workers
        self._waiting: dict[Hashable, deque[_Task]] = {}
        self._running: Counter[Hashable] = Counter()

    def add(self, task: _Task) -> None:
        queue = self._waiting.setdefault(task.owner, deque())
        if task.urgent:
            queue.appendleft(task)
        else:
            queue.append(task)

    def take(self) -> _Task | None:
        while owners := [each for each in self._waiting if self._running[each] < self._share]:
            owner = min(owners, key=lambda o: (not self._waiting[o][0].urgent, self._running[o]))
            queue = self._waiting.pop(owner)
            task = queue.popleft()
            if queue:
                self._waiting[owner] = queue  # To the back of the line.
            if task.future.set_running_or_notify_cancel():
                self._running[owner] += 1
                return task
        return None

    def finish(self, task: _Task) -> None:
        self._running -= Counter([task.owner])


class Pool:
    """A thread tends each process, so the event loop only queues calls and collects results."""

    def __init__(
        self, workers: int, memory_bytes: int | None, prepare: Callable[[], None] | None = None
    ) -> None:
        """Each process may use `memory_bytes`, and calls `prepare` as it starts."""
        self._memory_bytes, self._prepare = memory_bytes, prepare
        self._changed = threading.Condition()
        self._turns = _Turns(workers)
        self._chores: list[deque[Call]] = [deque() for _ in range(workers)]
        self._processes: list[WorkerProcess | None] = [None] * workers
        self._threads: list[threading.Thread] = []
        self._open = False

    async def start(self) -> None:
        self._open = True
        started: list[Future[None]] = [Future() for _ in self._processes]
        for index, future in enumerate(started):
            future.set_running_or_notify_cancel()
            thread = threading.Thread(
                target=self._tend, args=(index, future), name=f"worker-{index}", daemon=True
            )
            self._threads.append(thread)
            thread.start()
        try:
            await asyncio.gather(*map(asyncio.wrap_future, started))
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        with self._changed:
            self._open = False
            for process in filter(None, self._processes):
                process.kill()
            self._changed.notify_all()
        while self._threads:
            await asyncio.to_thread(self._threads.pop().join)
        with self._changed:
            while task := self._turns.take():
                task.future.set_exception(NotReady(STOPPING))
                self._turns.finish(task)

    async def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        owner: Hashable,
        timeout: float,
        urgent: bool = False,
    ) -> Any:
        return await asyncio.wrap_future(
            self.submit(function, *arguments, owner=owner, timeout=timeout, urgent=urgent)
        )

    def submit(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        owner: Hashable,
        timeout: float,
        urgent: bool = False,
    ) -> Future[Any]:
        """Safe from any thread. `timeout` counts from when a worker takes the call."""
        task = _Task((function, arguments), timeout, owner, urgent)
        with self._changed:
            if self._open:
                self._turns.add(task)
                self._changed.notify()
                return task.future
        task.future.set_exception(NotReady(STOPPING))
        return task.future

    def tell_all(self, function: Callable[..., None], *arguments: Any) -> None:
        """Has every worker make this call before its next one."""
        with self._changed:
            for chores in self._chores:
                chores.append((function, arguments))
            self._changed.notify_all()

    def _tend(self, index: int, started: Future[None]) -> None:
        try:
            self._process(index)
        except (EOFError, OSError):
            started.set_exception(
                StartupError("A rasteriser process did not start; its error is printed above.")
            )
        else:
            started.set_result(None)
            while self._serve_next(index):
                pass
        self._retire(index)

    def _serve_next(self, index: int) -> bool:
        chores, task = self._chores[index], None
        with self._changed:
            while self._open and not chores and not (task := self._turns.take()):
                self._changed.wait()
            if not self._open:
                return False
            self._changed.notify()  # The wake-up may have been meant for a task still waiting.
        if task is None:
            with contextlib.suppress(PageError, NotReady):
                self._run(index, _Task(chores.popleft(), HOUSEKEEPING_SECONDS))
        else:
            try:
                task.future.set_result(self._run(index, task))
            except Exception as error:
                task.future.set_exception(error)
            with self._changed:
                self._turns.finish(task)
        with contextlib.suppress(EOFError, OSError):  # The next call tries again, and reports it.
            self._process(index)
        return True

    def _run(self, index: int, task: _Task) -> Any:
        call = channel.encode(task.call)
        try:
            try:
                answer = self._exchange(index, task, call)
            except NeverTaken:
                self._replace(index, "died while idle")
                answer = self._exchange(index, task, call)
        except TimeoutError:
            self._replace(index, "took too long")
            raise PageError(
                "raster_timeout",
                f"Rendering took more than {task.timeout:g} s. Print the page to a new PDF or "
                "an image, or raise OCRSERVE_RASTER_TIMEOUT.",
            ) from None
        except (NeverTaken, EOFError, OSError):
            self._replace(index, "crashed")
            raise PageError(
                "raster_crashed",
                "The renderer crashed or ran out of memory. Print the page to a new PDF or an "
                "image, and send that.",
            ) from None
        result, error, trace = channel.decode(answer)
        if trace:
            logger.warning("A call failed in a rasteriser process:\n%s", trace)
        if error:
            raise error
        return result

    def _exchange(self, index: int, task: _Task, call: channel.Message) -> channel.Message:
        process = self._process(index)
        deadline, outcome = time.monotonic() + task.timeout, task.future
        return process.call(call, lambda: min(deadline, outcome.give_up_at) if self._open else 0)

    def _process(self, index: int) -> WorkerProcess:
        """This thread's process, started if it has none."""
        if process := self._processes[index]:
            return process
        if not self._open:
            raise EOFError
        process = self._processes[index] = WorkerProcess(self._memory_bytes)
        try:
            process.wait_until_ready(self._prepare)
        except (EOFError, OSError):
            self._retire(index)
            raise
        return process

    def _replace(self, index: int, reason: str) -> None:
        status = self._retire(index)
        if not self._open:
            raise NotReady(STOPPING)
        metrics.WORKER_RESTARTS.inc()
        logger.warning("A rasteriser process %s (exit status %s); replacing it.", reason, status)

    def _retire(self, index: int) -> int | None:
        process, self._processes[index] = self._processes[index], None
        return process.close() if process else None
