"""Calls that follow one another without a visit to the event loop between them."""

from collections.abc import Generator
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

Calls = Generator[Future[Any], Any, T]
"""Yields each call's future, and gets its result or its error back."""


class Chain(Future[T]):
    """The generator goes on in whichever thread ends a call, so it must do little in between.

    Cancelling the chain cancels the call in progress, and closes the generator once that has ended.
    """

    def __init__(self, calls: Calls[T]) -> None:
        super().__init__()
        self._calls = calls
        self._call: Future[Any] | None = None
        self._go_on(None)

    def cancel(self) -> bool:
        if (is_cancelled := super().cancel()) and (call := self._call):
            call.cancel()
        return is_cancelled

    def _go_on(self, done: Future[Any] | None) -> None:
        self._call = None  # It refers back to us, and a cycle would keep its pixels.
        if self.cancelled():
            self._calls.close()
            return
        try:
            if done and (error := done.exception()):
                call = self._calls.throw(error)
            else:
                call = self._calls.send(done and done.result())
        except StopIteration as end:
            if self.set_running_or_notify_cancel():
                self.set_result(end.value)
        except Exception as failure:
            if self.set_running_or_notify_cancel():
                self.set_exception(failure)
        else:
            self._call = call
            call.add_done_callback(self._go_on)
            if self.cancelled():
                call.cancel()
