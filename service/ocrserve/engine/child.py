"""Runs inside the engine's own processes, which vLLM starts and we cannot otherwise reach."""

import functools
import logging.handlers
import multiprocessing
import os
import sys
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

from ocrserve import logs
from ocrserve.settings import Settings

ENTRY_POINT = "ocrserve_child"
_VARIABLE = "_OCRSERVE_PARENT"
ASCEND_LOG_BYTES = 20 * 2**20
ASCEND_OLD_LOGS = 2


def environment(settings: Settings) -> dict[str, str]:
    return {_VARIABLE: f"{os.getpid()} {settings.log_format} {settings.log_level}"}


class _LogSetup:
    """Unpickling this configures the log."""

    def __init__(self, *options: str) -> None:
        self._options = options

    def __reduce__(self) -> tuple[Any, ...]:
        return logs.configure, self._options


def log_early(log_format: str, log_level: str) -> None:
    """Processes spawned from here log as we do while they import vLLM, before `adopt` can run.

    Each unpickles its parent's `_config` before it imports the function that it is to run.
    """
    vars(multiprocessing.current_process())["_config"][ENTRY_POINT] = _LogSetup(
        log_format, log_level
    )


def _bounded_log_file(folder: str) -> logging.Handler:
    return logging.handlers.RotatingFileHandler(
        Path(folder, "vllm_ascend.log"), "a", ASCEND_LOG_BYTES, ASCEND_OLD_LOGS, "utf-8"
    )


def bound_ascend_log_files() -> None:
    """vllm-ascend opens new files for every process and every 20 MiB, and never removes one."""
    if "vllm_ascend" in sys.modules:
        vars(import_module("vllm_ascend.logger"))["RotatingAscendFileHandler"] = _bounded_log_file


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
    log_early(log_format, log_level)
    bound_ascend_log_files()

    def follow_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, name="follow-parent", daemon=True).start()
