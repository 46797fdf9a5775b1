"""The blob store, for the event loop: a folder or S3, with errors that a client can act on."""

import asyncio
import errno
import logging
import os
import re
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ocrserve.errors import NotFound, StartupError, StorageFull, StorageUnavailable, storage_errors
from ocrserve.settings import MEGABYTE, Settings
from ocrserve.storage.folder_store import FolderStore
from ocrserve.storage.store import BlobInfo, Store
from ocrserve.storage.threads import DaemonExecutor

T = TypeVar("T")

THREADS = 16
LOOKUP_SECONDS = 10
SECRET_KEY = "secret"
SECRET_BYTES = 32
_KEY = re.compile(r"(?:[\w-][\w.-]{0,199}/)*[\w-][\w.-]{0,199}", re.ASCII)
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_MISSING = "Nothing is stored under that name. It may have been deleted, or have expired."
_FULL = (
    "The disk for stored documents is full. Delete finished jobs, wait for them to expire, "
    "or give OCRSERVE_DATA_DIR more room."
)

log = logging.getLogger(__name__)


def _open_store(settings: Settings) -> Store:
    url = (settings.blob_url or str(settings.data_dir / "blobs")).removeprefix("file://")
    if "://" not in url:
        return FolderStore(Path(url))
    if not url.startswith("s3://"):
        raise StartupError("OCRSERVE_BLOB_URL must be a folder or s3://bucket/prefix.")
    from ocrserve.storage.s3_store import S3Store

    try:
        return S3Store(url)
    except (OSError, ValueError) as error:
        raise StartupError(f"Check OCRSERVE_BLOB_URL and the AWS_* variables: {error}") from error


class Blobs:
    """A key is a path of letters, digits, `_`, `-` and `.`, such as `files/1f3a.json`.

    Any call can raise StorageUnavailable or StorageFull. A get raises NotFound.
    """

    def __init__(self, settings: Settings) -> None:
        self.marker: str | None = None
        """A key that the right store has. In a store without it, every call is refused."""
        self.last_fault = ""
        self._store = _open_store(settings)
        self._reserve = settings.min_free_mb * MEGABYTE
        self._secret = settings.secret_key and settings.secret_key.get_secret_value().encode()
        self._threads = DaemonExecutor(THREADS, "blobs")

    def close(self) -> None:
        self._threads.shutdown()

    async def require_marker(self) -> None:
        """An unmounted folder or a missing bucket looks like a store that has lost everything."""
        if self.marker and not await self.exists(self.marker):
            raise self.wrong_store(self.marker)

    def wrong_store(self, marker: str) -> StorageUnavailable:
        self.last_fault = (
            "it is not the store that holds their documents. Mount that store or, if it is lost "
            f"for good, create the empty blob {marker} in this one"
        )
        return StorageUnavailable(
            "The store for documents is empty or is another one, perhaps because it is not "
            "mounted. Try again later, or check OCRSERVE_DATA_DIR and OCRSERVE_BLOB_URL."
        )

    async def put_file(self, key: str, path: Path) -> None:
        """Durable on return. Refused if it would eat into the space kept for accepted work."""
        await self.require_marker()
        free = await self._call(self._store.free_bytes)
        if free is not None and free - path.stat().st_size < self._reserve:
            raise StorageFull(_FULL)
        await self._put(key, path, replace=True)

    async def put_bytes(self, key: str, content: bytes | Path, replace: bool = True) -> None:
        """Durable on return. Without `replace`, a blob that is already there stays."""
        await self.require_marker()
        await self._put(key, content, replace)

    async def exists(self, key: str) -> bool:
        return await self._call(self._store.exists, key, timeout=LOOKUP_SECONDS)

    async def get_file(self, key: str, path: Path) -> None:
        """`path` is in the spool."""
        await self._get(self._copy_to, key, path)

    async def get_bytes(self, key: str) -> bytes:
        return await self._get(self._store.read, key)

    async def list(self, prefix: str) -> list[BlobInfo]:
        """Everything below a prefix that ends with a slash, in no order."""
        await self.require_marker()
        return await self._call(self._store.list, prefix)

    async def delete(self, *keys: str) -> None:
        """A key that is missing is not an error."""
        if valid := [key for key in keys if _KEY.fullmatch(key)]:
            await self.require_marker()
            await self._call(self._store.delete, *valid)

    async def secret(self, create: bool = True) -> bytes:
        """The same on every replica. Derive a key of its own from it for each purpose.

        To check what was signed or sealed earlier, do not `create` one: that raises NotFound.
        """
        if not self._secret:
            try:
                self._secret = await self.get_bytes(SECRET_KEY)
            except NotFound:
                if not create:
                    raise
                drawn = secrets.token_hex(SECRET_BYTES).encode()
                await self.put_bytes(SECRET_KEY, drawn, replace=False)
                self._secret = await self.get_bytes(SECRET_KEY)
        return self._secret

    async def _put(self, key: str, content: bytes | Path, replace: bool) -> None:
        if not _KEY.fullmatch(key):
            raise ValueError(f"not a blob's key: {key!r}")
        await self._call(self._store.put, key, content, replace)
        await self.require_marker()

    def _copy_to(self, key: str, path: Path) -> None:
        """Tells the spool's faults from the store's."""
        try:
            self._store.copy_to(key, path)
        except OSError as error:
            if error.errno in _DISK_FULL or not os.path.isdir(path.parent):
                with storage_errors():
                    raise
            raise

    async def _get(self, function: Callable[..., T], key: str, *args: object) -> T:
        def get() -> T:
            try:
                return function(key, *args)
            except FileNotFoundError:
                raise NotFound(_MISSING) from None

        if not _KEY.fullmatch(key):
            raise NotFound(_MISSING)
        try:
            return await self._call(get)
        except NotFound:
            await self.require_marker()
            raise

    async def _call(
        self, function: Callable[..., T], *args: object, timeout: float | None = None
    ) -> T:
        try:
            async with asyncio.timeout(timeout):
                return await asyncio.wrap_future(self._threads.submit(function, *args))
        except OSError as error:
            fault = str(error) or "it does not answer"
            if fault != self.last_fault:
                log.warning("The blob store failed: %s", fault)
            self.last_fault = fault
            if error.errno in _DISK_FULL:
                raise StorageFull(_FULL) from error
            raise StorageUnavailable(
                "The store for documents cannot be used; the service's log says why. Try again "
                "later, or check OCRSERVE_DATA_DIR and OCRSERVE_BLOB_URL. POST /ocr needs neither."
            ) from error
