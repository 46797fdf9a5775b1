"""What a place for blobs provides."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class BlobInfo:
    key: str
    size: int
    modified: float
    """Seconds since the epoch."""


class Store(Protocol):
    """Every call blocks. A missing key is FileNotFoundError, and any other fault an OSError."""

    def put(self, key: str, content: Path | bytes, replace: bool) -> None:
        """Whole or not at all, and durable on return. Without `replace`, the first put stays."""

    def exists(self, key: str) -> bool: ...

    def read(self, key: str) -> bytes: ...

    def copy_to(self, key: str, path: Path) -> None: ...

    def list(self, prefix: str) -> list[BlobInfo]:
        """Everything below a prefix that ends with a slash."""

    def delete(self, *keys: str) -> None:
        """A key that is missing is not an error."""

    def free_bytes(self) -> int | None: ...
