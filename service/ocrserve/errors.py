"""Every error a user can meet. The message says what happened and what to do about it."""

from typing import ClassVar


class StartupError(Exception):
    """The service cannot start; the message is one sentence with the remedy."""


class OcrError(Exception):
    """An error with an HTTP status and a stable code, built from its message alone."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"
    retry_after: ClassVar[int | None] = None

    @property
    def detail(self) -> str:
        return str(self)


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
