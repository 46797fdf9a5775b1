"""Runs inside the engine's own processes, which vLLM starts and we cannot otherwise reach."""

import functools
import multiprocessing
import os
import threading

from ocrserve import logs
from ocrserve.settings import Settings

ENTRY_POINT = "ocrserve_child"
_VARIABLE = "_OCRSERVE_PARENT"


def environment(settings: Settings) -> dict[str, str]:
    return {_VARIABLE: f"{os.getpid()} {settings.log_format} {settings.log_level}"}


@functools.cache
def adopt() -> None:
    """A vLLM plugin: log as the service does, and never outlive it, even after `kill -9`.

    It does nothing under a vLLM that the service did not start.
    """
    parent = multiprocessing.parent_process()
    if parent is None or _VARIABLE not in os.environ:
        return
    service_pid, log_format, log_level = os.environ[_VARIABLE].split()
    if os.getpid() == int(service_pid):
        return
    logs.configure(log_format, log_level)

    def follow_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, name="follow-parent", daemon=True).start()
