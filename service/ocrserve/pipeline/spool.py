"""Temporary files of requests, which outlive neither the request nor a killed process."""

import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ocrserve.errors import StartupError

_PREFIX = "ocrserve-spool-"


def _lock(folder: Path) -> int:
    """The kernel drops the lock when its holder dies, which marks the folder as abandoned."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


class Spool:
    def __init__(self, parent: Path | None) -> None:
        parent = (parent or Path(tempfile.gettempdir())).absolute()
        for folder in parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                descriptor = _lock(folder)
                shutil.rmtree(folder, ignore_errors=True)
                os.close(descriptor)
        try:
            parent.mkdir(parents=True, exist_ok=True)
            # Named only once it is locked, or a process starting beside us could sweep it.
            unnamed = Path(tempfile.mkdtemp(dir=parent))
            self._descriptor = _lock(unnamed)
            self.folder = unnamed.rename(parent / f"{_PREFIX}{uuid.uuid4().hex}")
        except OSError as error:
            raise StartupError(
                f"Cannot keep uploads in {parent} ({error.strerror}): "
                "set OCRSERVE_SPOOL_DIR to a writable folder."
            ) from error

    @contextmanager
    def file(self) -> Iterator[Path]:
        """A path of its own, removed on the way out."""
        path = self.folder / uuid.uuid4().hex
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._descriptor)
