"""Each request as data, and all else that the sync and the async client share."""

import io
import math
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Generic, Literal, TypedDict, TypeVar
from urllib.parse import quote

import httpx

from ocrserve.client import replies
from ocrserve.client.errors import Retries, ServiceError, parsing
from ocrserve.client.replies import Job, JobListing, Output

T = TypeVar("T")

KEY_VARIABLE = "OCRSERVE_API_KEY"
DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_SECONDS = 15
SILENCE_SECONDS = 300
"""A stream sends keep-alives, so a longer silence is a dead connection."""
POLL_SECONDS = 30
"""Well under the 60 s after which proxies commonly drop a silent connection."""
LEAST_POLL_SECONDS = 1
"""A draining service answers a poll at once, and must not be asked in a tight loop."""

File = str | os.PathLike[str] | bytes | BinaryIO
"""A path, the bytes, or a file that is open for reading bytes."""


class ReadOptions(TypedDict, total=False):
    """The options of `POST /ocr`, which checks them."""

    pages: str | int | None
    mode: Literal["layout", "plain", "fast"]
    prompt: str | None
    password: str | None
    rotate: Literal["auto", 0, 90, 180, 270]
    images: Literal["none", "embed"]
    confidence: bool
    verify: bool
    margins: Literal["auto", "keep", "drop"]
    words: bool
    chunk_size: int


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    parse: Callable[[httpx.Response], T]
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The form's fields if there is a file, and else the query."""
    file: tuple[str, Path | bytes] | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    silence: float | None = SILENCE_SECONDS
    """None where nothing comes until the document is read; the service has a deadline for that."""
    until: float | None = None
    """A time up to which it is tried again after any number of faults."""

    def result(self, response: httpx.Response) -> T:
        with parsing():
            return self.parse(response)

    @contextmanager
    def request(self, http: httpx.Client | httpx.AsyncClient, url: str) -> Iterator[httpx.Request]:
        values = {name: str(value) for name, value in self.values.items() if value is not None}
        with ExitStack() as stack:
            body: dict[str, Any] = {"params": values}
            if self.file:
                name, content = self.file
                data = (
                    stack.enter_context(content.open("rb"))
                    if isinstance(content, Path)
                    else content
                )
                body = {"data": values, "files": {"file": (name, data)}}
            timeout = httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS, read=self.silence)
            yield http.build_request(
                self.method, url + self.path, headers=self.headers, timeout=timeout, **body
            )


def _as(kind: type[T]) -> Callable[[httpx.Response], T]:
    return lambda response: replies.parse(kind, response.json())


def _upload(file: File) -> tuple[str, Path | bytes]:
    """A name, and content that can be sent more than once."""
    if isinstance(file, io.TextIOBase):
        raise TypeError("Open the file for reading bytes, with mode 'rb'.")
    if isinstance(file, bytes | bytearray):
        return "document", bytes(file)
    content = Path(file) if isinstance(file, str | os.PathLike) else file.read()
    named = content if isinstance(content, Path) else getattr(file, "name", None)
    name = Path(named).name if isinstance(named, str | Path) else "document"
    return name.encode(errors="ignore").decode() or "document", content


def _reading(parse: Callable[[httpx.Response], T], file: File, **values: Any) -> Call[T]:
    return Call("POST", "/ocr", parse, values, _upload(file), silence=None)


def read(file: File, options: ReadOptions) -> Call[replies.Result]:
    return _reading(_as(replies.Result), file, **options, format=None)


def chunks(file: File, options: ReadOptions) -> Call[replies.Chunks]:
    return _reading(_as(replies.Chunks), file, **options, format="chunks")


def convert(file: File, format: str, options: ReadOptions) -> Call[Output]:
    return _reading(Output.of, file, **options, format=format)


def stream(file: File, options: ReadOptions) -> Call[None]:
    return replace(_reading(lambda _: None, file, **options, stream=True), silence=SILENCE_SECONDS)


def info() -> Call[dict[str, Any]]:
    return Call("GET", "/info", lambda response: dict(response.json()), silence=CONNECT_SECONDS)


def submit(file: File, key: str | None, options: ReadOptions) -> Call[Job]:
    """With a key always, so that sending it again after a fault makes no second job."""
    headers = {"Idempotency-Key": key or uuid.uuid4().hex}
    return Call("POST", "/jobs", _as(Job), options, _upload(file), headers)


def _path(job: Job | str) -> str:
    return f"/jobs/{quote(job if isinstance(job, str) else job.id, safe='')}"


def job(job: Job | str) -> Call[Job]:
    return Call("GET", _path(job), _as(Job))


def jobs(status: str | None, cursor: str | None) -> Call[JobListing]:
    return Call("GET", "/jobs", _as(JobListing), {"status": status, "cursor": cursor})


def result(job: Job | str, partial: bool) -> Call[replies.Result]:
    values = {"format": "json", "partial": partial}
    return Call("GET", f"{_path(job)}/result", _as(replies.Result), values)


def download(job: Job | str, format: str, partial: bool, password: str | None) -> Call[Output]:
    values = {"format": format, "partial": partial, "password": password}
    return Call("GET", f"{_path(job)}/result", Output.of, values, silence=None)


def delete(job: Job | str) -> Call[None]:
    return Call("DELETE", _path(job), lambda _: None)


def polls(waited: Job | str, timeout: float | None) -> Iterator[tuple[float, Call[Job]]]:
    """A pause and a call, again and again. Raises TimeoutError once the time is up."""
    deadline, pause = time.monotonic() + (math.inf if timeout is None else timeout), 0.0
    while True:
        asked = time.monotonic() + pause
        wait = round(min(max(deadline - asked, 0), POLL_SECONDS), 3)
        # A job outlasts a restart of the service, so the waiting does too.
        yield pause, replace(job(waited), values={"wait": wait}, until=deadline)
        if (now := time.monotonic()) >= deadline:
            raise TimeoutError(f"The job did not end within {timeout:g} s. It goes on.")
        pause = max(min(asked + LEAST_POLL_SECONDS, deadline) - now, 0)


class BaseClient:
    def __init__(
        self,
        url: str = DEFAULT_URL,
        api_key: str | None = None,
        *,
        patience: float = 600,
        retries: int = 2,
        on_wait: Callable[[ServiceError], object] | None = None,
    ) -> None:
        """`api_key` is OCRSERVE_API_KEY by default.

        A call waits for a busy service for up to `patience` seconds, and is sent up to `retries`
        more times after a fault. `on_wait` is told the reason for each pause.
        """
        self.url = (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/ocr")
        self._patience, self._retries, self._on_wait = patience, retries, on_wait
        key = (api_key or os.environ.get(KEY_VARIABLE, "")).strip()
        self._http_options: dict[str, Any] = {
            "headers": {b"Authorization": f"Bearer {key}".encode()} if key else {},
            "limits": httpx.Limits(max_connections=None),
        }

    def _retries_of(self, call: Call[Any]) -> Retries:
        deadline = time.monotonic() + self._patience
        if call.until is None:
            return Retries(self._retries, deadline, self._on_wait)
        return Retries(math.inf, min(deadline, call.until), self._on_wait)
