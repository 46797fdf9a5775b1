"""Blobs in an S3 bucket. Credentials, region and endpoint come from the usual AWS_* variables."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore import exceptions
from obstore.store import S3Store as Bucket

from ocrserve.storage.store import BlobInfo

RETRIES, RETRY_SECONDS = 3, 10
"""Few, because a client is waiting, or else the caller tries again by itself."""
TRANSFER_SECONDS, LOOKUP_SECONDS = 300, 5
LISTED_AT_ONCE = 1000


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.NotFoundError as error:
        raise FileNotFoundError(str(error)) from error
    except exceptions.BaseError as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _connect(url: str, timeout: float) -> Bucket:
    with _as_os_errors():
        return Bucket.from_url(
            url,
            # Plain HTTP is used only if AWS_ENDPOINT_URL asks for it.
            client_options={"allow_http": True, "timeout": timedelta(seconds=timeout)},
            retry_config={
                "max_retries": RETRIES,
                "retry_timeout": timedelta(seconds=RETRY_SECONDS),
            },
        )


class S3Store:
    def __init__(self, url: str) -> None:
        self._bucket = _connect(url, TRANSFER_SECONDS)
        self._lookups = _connect(url, LOOKUP_SECONDS)

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), _as_os_errors():
            self._lookups.head(key)
            return True
        return False

    def put(self, key: str, content: Path | bytes, replace: bool) -> None:
        with _as_os_errors(), suppress(exceptions.AlreadyExistsError):
            self._bucket.put(key, content, mode="overwrite" if replace else "create")

    def read(self, key: str) -> bytes:
        with _as_os_errors():
            return bytes(self._bucket.get(key).bytes())

    def copy_to(self, key: str, path: Path) -> None:
        with _as_os_errors(), path.open("wb") as file:
            for chunk in self._bucket.get(key).stream():
                file.write(chunk)

    def list(self, prefix: str) -> list[BlobInfo]:
        with _as_os_errors():
            return [
                BlobInfo(item["path"], item["size"], item["last_modified"].timestamp())
                for batch in self._bucket.list(prefix, chunk_size=LISTED_AT_ONCE)
                for item in batch
            ]

    def delete(self, *keys: str) -> None:
        with _as_os_errors():
            self._bucket.delete(keys)

    def free_bytes(self) -> None:
        return None
