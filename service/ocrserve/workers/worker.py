"""A worker process: runs the calls that arrive on its socket until that closes."""

import contextlib
import ctypes
import gc
import logging
import resource
import signal
import socket
import sys
import traceback
import warnings
from pathlib import Path

from ocrserve.errors import OcrError, PageError
from ocrserve.workers import channel

PR_SET_PDEATHSIG = 1
FIRST_TO_BE_KILLED = "1000"
OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""More than judging a page makes. Python's own 700 would walk its live words again and again."""


def main() -> None:
    descriptor, memory_bytes = map(int, sys.argv[1:])
    _confine(memory_bytes)
    warnings.simplefilter("ignore")  # Decoders remark on every odd file.
    logging.disable()
    with socket.socket(fileno=descriptor) as connection, contextlib.suppress(EOFError, OSError):
        if prepare := channel.decode(channel.receive(connection)):
            prepare()
        gc.freeze()  # Or each full collection would walk all that was imported.
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        channel.send(connection, [])  # Ready.
        while True:
            call = channel.receive(connection)
            channel.send(connection, [])  # Taken: from here on, a death is this call's doing.
            channel.send(connection, _answer(call))
            gc.collect(generation=1)  # A cycle may hold a page's pixels.


def _confine(memory_bytes: int) -> None:
    """Outlive a drain but never the service, and run out of memory alone."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the document.
    if sys.platform != "linux":
        return
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(FIRST_TO_BE_KILLED)
    if memory_bytes:
        with contextlib.suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))


def _answer(call: channel.Message) -> channel.Message:
    """The result, the error to raise instead, and the traceback of an error nobody foresaw."""
    try:
        function, arguments = channel.decode(call)
        return channel.encode((function(*arguments), None, None))
    except (OcrError, PageError) as error:
        return channel.encode((None, error, None))
    except Exception as error:
        failure = PageError(
            "unreadable_page",
            f"The page could not be processed ({type(error).__name__}). "
            "Export or scan it again, and send the new file.",
        )
        return channel.encode((None, failure, traceback.format_exc()))


if __name__ == "__main__":
    main()
