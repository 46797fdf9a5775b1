"""Every error a user can meet. The message says what happened and what to do about it."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, Self


class StartupError(Exception):
    """The service cannot start; the message is one sentence with the remedy."""


class OcrError(Exception):
    """An error with an HTTP status and a stable code, built from its message alone.

    The message's first sentence says what happened, and the rest is the remedy.
    """

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"
    retry_after: ClassVar[int | None] = None
    headers: Mapping[str, str] = {}
    """For the HTTP reply."""

    @property
    def detail(self) -> str:
        return str(self)

    def with_remedy(self, remedy: str) -> Self:
        """The same error, for a route or a command that has another way out of it."""
        happened = self.detail.partition(". ")[0].removesuffix(".")
        return type(self)(f"{happened}. {remedy}")


class BadRequest(OcrError):
    status, code = 400, "bad_request"


class Unauthorized(OcrError):
    status, code = 401, "unauthorized"


class NotFound(OcrError):
    status, code = 404, "not_found"


class UploadTimeout(OcrError):
    status, code = 408, "upload_timeout"


class JobNotFinished(OcrError):
    status, code = 409, "job_not_finished"


class IdempotencyConflict(OcrError):
    status, code = 409, "idempotency_conflict"


class FileTooLarge(OcrError):
    status, code = 413, "file_too_large"


class TooManyPages(OcrError):
    status, code = 413, "too_many_pages"


class ImageTooLarge(OcrError):
    status, code = 413, "image_too_large"


class UnsupportedType(OcrError):
    status, code = 415, "unsupported_type"


class RangeNotSatisfiable(OcrError):
    status, code = 416, "range_not_satisfiable"


class InvalidOption(OcrError):
    status, code = 422, "invalid_option"


class EmptyFile(OcrError):
    status, code = 422, "empty_file"


class UnreadableDocument(OcrError):
    status, code = 422, "unreadable_document"


class PasswordRequired(OcrError):
    status, code = 422, "password_required"


class WrongPassword(OcrError):
    status, code = 422, "wrong_password"


class NoPageReadable(OcrError):
    status, code = 422, "no_page_readable"


class Overloaded(OcrError):
    status, code, retry_after = 429, "overloaded", 5


class NotReady(OcrError):
    status, code, retry_after = 503, "not_ready", 10


class EngineFailed(OcrError):
    status, code, retry_after = 503, "engine_failed", 60


class StorageUnavailable(OcrError):
    status, code, retry_after = 503, "storage_unavailable", 10


class Timeout(OcrError):
    status, code = 504, "timeout"


class StorageFull(OcrError):
    status, code, retry_after = 507, "storage_full", 60


class PageError(Exception):
    """One page cannot be read. It becomes that page's warning, and the other pages go on."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message


Remedies = Mapping[type[OcrError], str]


@contextmanager
def remedies(own: Remedies) -> Iterator[None]:
    """Gives the errors of these kinds that leave the block a remedy that the caller really has."""
    try:
        yield
    except OcrError as error:
        if type(error) not in own:
            raise
        raise error.with_remedy(own[type(error)]) from error


@contextmanager
def storage_errors() -> Iterator[None]:
    """For work on files in the spool: a full or lost disk becomes an error to retry after."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageFull(
                "The disk for temporary files is full. "
                "Try again later, or give OCRSERVE_SPOOL_DIR more room."
            ) from error
        raise StorageUnavailable(
            f"The folder for temporary files cannot be used ({error.strerror}). "
            "Try again later, or check OCRSERVE_SPOOL_DIR."
        ) from error
