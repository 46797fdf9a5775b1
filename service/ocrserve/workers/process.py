"""The service's handle on one worker process."""

import os
import selectors
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable

from ocrserve.host import HEAP_REUSE
from ocrserve.settings import ENV_PREFIX
from ocrserve.workers import channel

START_SECONDS = 120
TRANSFER_SECONDS = 60
TICK_SECONDS = 0.25
WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **HEAP_REUSE}


class NeverTaken(Exception):
    """The process was gone before it took the call, which is therefore not to blame."""


class WorkerProcess:
    """Belongs to one thread: Linux kills the process when the thread that started it ends.

    A method raises EOFError or OSError if the process died, and TimeoutError if it is given up.
    """

    def __init__(self, memory_bytes: int | None) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(ENV_PREFIX)}
        search_path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self._connection, theirs = socket.socketpair()
        with theirs:
            arguments = map(str, (theirs.fileno(), memory_bytes or 0))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ocrserve.workers.worker", *arguments],
                env=inherited | WORKER_ENVIRONMENT | search_path,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        # Python's own timeouts would read in small pieces, and wait for the GIL after each.
        self._connection.settimeout(None)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            limit = struct.pack("ll", TRANSFER_SECONDS, 0)
            self._connection.setsockopt(socket.SOL_SOCKET, option, limit)

    def wait_until_ready(self, prepare: Callable[[], None] | None) -> None:
        channel.send(self._connection, channel.encode(prepare))
        deadline = time.monotonic() + START_SECONDS
        self._receive(lambda: deadline)

    def call(self, call: channel.Message, deadline: Callable[[], float]) -> channel.Message:
        try:
            channel.send(self._connection, call)
            self._receive(deadline)
        except (EOFError, ConnectionError) as error:
            raise NeverTaken from error
        return self._receive(deadline)

    def kill(self) -> None:
        """Safe from any thread."""
        self._process.kill()

    def close(self) -> int:
        """Ends the process, and returns its exit status."""
        self._process.kill()
        self._connection.close()
        return self._process.wait()

    def _receive(self, deadline: Callable[[], float]) -> channel.Message:
        with selectors.PollSelector() as selector:
            selector.register(self._connection, selectors.EVENT_READ)
            while not selector.select(TICK_SECONDS):
                if time.monotonic() > deadline():
                    raise TimeoutError
        return channel.receive(self._connection)
