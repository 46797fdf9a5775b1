"""Temporary files of requests, which outlive neither the request nor a killed process."""

import errno
import fcntl
import logging
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ocrserve.errors import OcrError, StartupError, StorageUnavailable, storage_errors

_PREFIX = "ocrserve-spool-"

log = logging.getLogger(__name__)


def spool_lost() -> StorageUnavailable:
    return StorageUnavailable(
        "The document was removed from the folder for temporary files while it was in use. "
        "Send it again, and keep other programs out of OCRSERVE_SPOOL_DIR."
    )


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
        self.folder = parent / f"{_PREFIX}{uuid.uuid4().hex}"
        self._losses = 0
        self._closed = False
        try:
            self._descriptor = self._make()
        except OSError as error:
            raise StartupError(
                f"Cannot keep uploads in {parent} ({error.strerror}): "
                "set OCRSERVE_SPOOL_DIR to a writable folder."
            ) from error

    @property
    def usable(self) -> bool:
        try:
            self.require_usable()
        except OcrError:
            return False
        return True

    def require_usable(self) -> None:
        """Makes the folder again if it has gone, as when something clears the temporary folder."""
        with storage_errors():
            if not self._closed and not os.path.isdir(self.folder):
                abandoned, self._descriptor = self._descriptor, self._make()
                os.close(abandoned)
                self._losses += 1
                log.warning("The spool folder %s had gone, and was made again", self.folder)
            if not os.access(self.folder, os.W_OK | os.X_OK):
                raise OSError(errno.EACCES, "it is not writable")

    @contextmanager
    def file(self) -> Iterator[Path]:
        """A path of its own, removed on the way out.

        If the folder goes meanwhile, an error in the block becomes StorageUnavailable, so that the
        client tries again and its document is not called unreadable.
        """
        self.require_usable()
        path, losses = self.folder / uuid.uuid4().hex, self._losses
        try:
            yield path
        except (OSError, OcrError) as error:
            if losses == self._losses and os.path.isdir(self.folder):
                raise
            raise spool_lost() from error
        finally:
            with suppress(OSError):
                path.unlink()

    def close(self) -> None:
        self._closed = True
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._descriptor)

    def _make(self) -> int:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        # Named only once it is locked, or a process starting beside us could sweep it.
        unnamed = Path(tempfile.mkdtemp(dir=self.folder.parent))
        descriptor = _lock(unnamed)
        unnamed.rename(self.folder)
        return descriptor
