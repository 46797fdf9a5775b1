"""The service's replies as plain data. Fields that a newer service adds are ignored."""

import json
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Self, TypeVar, cast

import httpx
from pydantic import TypeAdapter

from ocrserve.client.errors import ConnectionFailed, ServiceError, parsing
from ocrserve.document import Box, DocumentStatus, Page, PageStatus

T = TypeVar("T")


@dataclass(frozen=True)
class PageResult(Page):
    markdown: str = ""


@dataclass(frozen=True)
class Usage:
    pages: int
    prompt_tokens: int
    output_tokens: int
    seconds: float


@dataclass(frozen=True)
class Summary:
    id: str
    model: str
    filename: str | None
    status: DocumentStatus
    """`partial` if any page is partial or failed. That is no error, so check it."""
    page_count: int
    usage: Usage


@dataclass(frozen=True)
class Result(Summary):
    markdown: str
    pages: tuple[PageResult, ...]


@dataclass(frozen=True)
class Place:
    page: int
    box: Box


@dataclass(frozen=True)
class DocumentChunk:
    text: str
    headings: tuple[str, ...]
    pages: tuple[int, ...]
    boxes: tuple[Place, ...]
    status: PageStatus


@dataclass(frozen=True)
class Chunks(Summary):
    chunks: tuple[DocumentChunk, ...]
    notices: tuple[str, ...] = ()
    """One for each page that is partial or failed."""


@dataclass(frozen=True)
class Output:
    """A document in any format, as the service wrote it."""

    content: bytes
    status: DocumentStatus
    warnings: tuple[str, ...]
    """Codes about the file as a whole, such as `signature_broken`."""

    @property
    def text(self) -> str:
        return self.content.decode()

    @classmethod
    def of(cls, response: httpx.Response) -> Self:
        codes = response.headers.get("X-OCR-Warnings", "").replace(",", " ").split()
        return cls(response.content, DocumentStatus(response.headers["X-OCR-Status"]), tuple(codes))


@dataclass(frozen=True)
class JobError:
    code: str
    detail: str


@dataclass(frozen=True)
class Job:
    id: str
    status: str
    """`queued`, `running`, `succeeded`, `failed` or `cancelled`."""
    filename: str | None
    pages_total: int
    pages_done: int
    pages_failed: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None
    error: JobError | None
    pages_flagged: int = 0

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


@dataclass(frozen=True)
class JobListing:
    jobs: tuple[Job, ...]
    next_cursor: str | None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def parse(kind: type[T], value: Any) -> T:
    result: T = _adapter(cast(Hashable, kind)).validate_python(value)
    return result


class StreamReader:
    """Turns a stream's bytes into pages."""

    def __init__(self) -> None:
        self.total: int | None = None
        """The pages that will come; known once the service has answered."""
        self.summary: Summary | None = None
        """Known after the last page."""
        self._pending = bytearray()

    def _begin(self, response: httpx.Response) -> None:
        stated = response.headers.get("X-OCR-Pages", "")
        self.total = int(stated) if stated.isdecimal() else None

    def _feed(self, data: bytes) -> Iterator[PageResult]:
        """httpx's own lines would also end at U+2028, which a page's text may hold."""
        first, *others = data.split(b"\n")
        self._pending += first
        for piece in others:
            line, self._pending = self._pending, bytearray(piece)
            if page := self._take(line):
                yield page

    def _take(self, line: bytearray) -> PageResult | None:
        with parsing():
            entry = json.loads(line)
            if entry["type"] == "error":
                raise ServiceError.of(entry["error"])
            if entry["type"] == "summary":
                self.summary = parse(Summary, entry)
            return parse(PageResult, entry) if entry["type"] == "page" else None

    def _end(self) -> None:
        if self.summary is None:
            raise ConnectionFailed("connection_lost", "The reply ended before the document did.")
