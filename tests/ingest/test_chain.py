import threading
from concurrent.futures import Future

import pytest

from ocrserve.workers.chain import Chain


def test_each_call_begins_in_the_thread_that_ended_the_one_before():
    first, second = Future(), Future()

    def calls():
        one = yield first
        thread = threading.current_thread().name
        return one, thread, (yield second)

    chain = Chain(calls())
    ender = threading.Thread(target=first.set_result, args=[0], name="ender")
    ender.start()
    ender.join()
    assert not chain.done()
    second.set_result(2)
    assert chain.result(0) == (0, "ender", 2)


def test_a_calls_error_passes_through_the_generator():
    call = Future()

    def calls():
        try:
            yield call
        except OSError as error:
            raise ValueError(*error.args) from error

    chain = Chain(calls())
    call.set_exception(OSError("gone"))
    assert repr(chain.exception(0)) == "ValueError('gone')"


@pytest.mark.parametrize("running", [False, True])
def test_a_cancelled_chain_makes_no_further_call(running):
    call, seen = Future(), []

    def calls():
        try:
            yield call
            seen.append("went on")
        finally:
            seen.append("closed")

    chain = Chain(calls())
    if running:
        call.set_running_or_notify_cancel()
    assert chain.cancel()
    if running:
        call.set_result(None)
    assert (seen, call.cancelled()) == (["closed"], not running)
