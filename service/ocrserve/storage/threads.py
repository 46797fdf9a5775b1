"""Threads for calls that may never return, such as those to a frozen server."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


class DaemonExecutor(Executor):
    """Python waits at exit for a ThreadPoolExecutor's threads. It does not wait for these."""

    def __init__(self, threads: int, name: str) -> None:
        self._limit, self._name = threads, name
        self._started = 0
        self._closed = False
        self._lock = threading.Lock()
        self._calls: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
        self._calls = queue.SimpleQueue()

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            if self._closed:
                raise ConnectionAbortedError("the service is stopping")
            self._calls.put((future, partial(function, *args, **kwargs)))
            if self._started < self._limit:
                self._started += 1
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """Never waits. Each thread ends once the calls that were already made have returned."""
        with self._lock:
            self._closed = True
            for _ in range(self._started):
                self._calls.put(None)

    def _work(self) -> None:
        while call := self._calls.get():
            self._run(*call)
            del call  # Or an idle thread would keep its last result in memory.

    @staticmethod
    def _run(future: Future[T], function: Callable[[], T]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)
