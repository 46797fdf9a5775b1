"""Blobs as files in a folder, which replicas may share."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from ocrserve.storage.store import BlobInfo

UNFINISHED_PREFIX = "unfinished/"
"""Puts in progress. One that a crash left there is swept away."""
PRIVATE_FOLDER, PRIVATE_FILE = 0o770, 0o660
"""The group is for replicas that share a volume under different users."""
NAMING_TRIES = 10


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Like `mkdir -p`, but it survives a power cut."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        _sync(folder.parent)


def _name_if_free(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:  # The name is taken, or the file system has no hard links.
        if not path.exists():
            draft.replace(path)


def _name(draft: Path, path: Path, replace: bool) -> None:
    """A delete removes a folder that it has emptied, perhaps just as we put something there."""
    for tries_left in reversed(range(NAMING_TRIES)):
        try:
            make_folder(path.parent)
            if replace:
                draft.replace(path)
            else:
                _name_if_free(draft, path)
            break
        except (FileNotFoundError, FileExistsError):
            if not tries_left:
                raise
    with suppress(FileNotFoundError):  # The blob has already been deleted again.
        _sync(path.parent)


class FolderStore:
    """Written by hand because obstore's local store does not sync what it writes."""

    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().absolute()

    def put(self, key: str, content: Path | bytes, replace: bool) -> None:
        path, draft = self._root / key, self._root / UNFINISHED_PREFIX / uuid.uuid4().hex
        make_folder(draft.parent)
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT, PRIVATE_FILE), "wb") as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    with content.open("rb") as source:
                        shutil.copyfileobj(source, file)
                file.flush()
                os.fsync(file.fileno())
            _name(draft, path, replace)
        finally:
            draft.unlink(missing_ok=True)

    def exists(self, key: str) -> bool:
        return (self._root / key).exists()

    def read(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

    def copy_to(self, key: str, path: Path) -> None:
        shutil.copyfile(self._root / key, path)

    def list(self, prefix: str) -> list[BlobInfo]:
        found = []
        for folder, _, names in os.walk(self._root / prefix):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    status, key = path.stat(), path.relative_to(self._root).as_posix()
                    found.append(BlobInfo(key, status.st_size, status.st_mtime))
        return found

    def delete(self, *keys: str) -> None:
        for key in keys:
            (self._root / key).unlink(missing_ok=True)
        # Top-level folders stay: others are putting into them.
        for folder in {(self._root / key).parent for key in keys if key.count("/") > 1}:
            with suppress(OSError):
                folder.rmdir()

    def free_bytes(self) -> int:
        make_folder(self._root)
        return shutil.disk_usage(self._root).free
