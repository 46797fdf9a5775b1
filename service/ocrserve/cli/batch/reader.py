"""What the batch needs of a reader, whether the model is in this process or behind a URL."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from ocrserve.document import Document
from ocrserve.render import page_notice


class FileFailed(Exception):
    """This file has no result, and the others go on."""


class RunFailed(Exception):
    """No further file can be read."""


class Progress(Protocol):
    def opened(self, pages: int | None) -> None:
        """Called again if the file has to be read again."""

    def page_read(self) -> None: ...

    def waiting(self, reason: str) -> None: ...


@dataclass(frozen=True)
class Result:
    content: Document | Path
    """A path is that of a searchable PDF."""
    notices: tuple[str, ...]
    """One for each flagged page."""

    @classmethod
    def of(cls, document: Document, pdf: Path | None = None) -> Self:
        return cls(pdf or document, tuple(filter(None, map(page_notice, document.pages))))


class Reader(Protocol):
    def running(self) -> AbstractAsyncContextManager[int]:
        """Gives how many pages the engine reads at once. Raises StartupError."""

    def read(self, path: Path, progress: Progress) -> AbstractAsyncContextManager[Result]:
        """Raises FileFailed or RunFailed. The result is valid inside the block."""
