"""Functions for the workers to run. Those that wait do so on a file, never on the clock."""

import os
import signal
import sys
import time

from ocrserve.errors import WrongPassword


def crash():
    os.kill(os.getpid(), signal.SIGSEGV)


def hold(source, gate):
    """Says that it has started, then stays until `gate` exists."""
    gate.with_name(f"started-{os.getpid()}").touch()
    while not gate.exists():
        time.sleep(0.01)
    return os.getpid()


def note(source, log):
    with log.open("a") as file:
        file.write(source.path.name)


def refuse():
    raise WrongPassword("No.")


def modules():
    return set(sys.modules)
