"""What the batch needs of a reader, whether the model is in this process or behind a URL."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from ocrserve import errors
from ocrserve.document import Document
from ocrserve.render import page_notice

_REMEDIES = {
    errors.PasswordRequired.code: "Give its password with --password.",
    errors.WrongPassword.code: "Check --password.",
    errors.TooManyPages.code: "Ask for a part with --pages, or raise OCRSERVE_MAX_PAGES.",
    errors.Timeout.code: "Ask for a part with --pages, or raise OCRSERVE_REQUEST_TIMEOUT.",
    errors.EmptyFile.code: "Check that it was saved or sent whole.",
}
"""In place of those that name an option or a route of the HTTP API."""


class FileFailed(Exception):
    """This file has no result, and the others go on."""


class FileUnsupported(FileFailed):
    """It is of a type that is not read here."""


def file_failure(code: str, detail: str) -> FileFailed:
    if code in _REMEDIES:
        detail = errors.OcrError(detail).with_remedy(_REMEDIES[code]).detail
    return (FileUnsupported if code == errors.UnsupportedType.code else FileFailed)(detail)


class RunFailed(Exception):
    """No further file can be read."""


class Progress(Protocol):
    def opened(self, pages: int | None) -> None:
        """Called again if the file has to be read again."""

    def page_read(self) -> None: ...

    def waiting(self, reason: str) -> None: ...


@dataclass(frozen=True)
class FileResult:
    document: Document | None
    """None if only the searchable PDF was fetched."""
    notices: tuple[str, ...]
    """One for each flagged page."""
    pdf: Path | bytes | None = None
    warnings: Sequence[str] = ()
    """Codes about the file as a whole."""

    @classmethod
    def of(
        cls, document: Document, pdf: Path | bytes | None = None, warnings: Sequence[str] = ()
    ) -> Self:
        return cls(document, tuple(filter(None, map(page_notice, document.pages))), pdf, warnings)


class Reader(Protocol):
    def running(self) -> AbstractAsyncContextManager[int]:
        """Gives how many pages the engine reads at once. Raises StartupError."""

    def read(self, path: Path, progress: Progress) -> AbstractAsyncContextManager[FileResult]:
        """Raises FileFailed or RunFailed. The result is valid inside the block."""


Result = FileResult  # Its name in 0.1.0.
