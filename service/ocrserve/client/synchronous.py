"""The client for ordinary code. `asynchronous.py` mirrors it."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any, Self, TypeVar, Unpack

import httpx

from ocrserve.client import calls
from ocrserve.client.calls import BaseClient, Call, File, ReadOptions
from ocrserve.client.errors import ServiceError, as_service_errors, refusal
from ocrserve.client.replies import Chunks, Job, Output, PageResult, Result, StreamReader

T = TypeVar("T")


class Client(BaseClient):
    """Every method raises ServiceError. It may be shared between threads."""

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(**self._http_options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def read(self, file: File, **options: Unpack[ReadOptions]) -> Result:
        """The document's Markdown, and its pages with their blocks."""
        return self._call(calls.read(file, options))

    def stream(self, file: File, **options: Unpack[ReadOptions]) -> "PageStream":
        """The pages in order, each as soon as it is read."""
        return PageStream(self, calls.stream(file, options))

    def chunks(self, file: File, **options: Unpack[ReadOptions]) -> Chunks:
        """The document cut up for a search index."""
        return self._call(calls.chunks(file, options))

    def convert(self, file: File, format: str, **options: Unpack[ReadOptions]) -> Output:
        """The document in any format, such as `markdown`, `pdf` or `xlsx`."""
        return self._call(calls.convert(file, format, options))

    def info(self) -> dict[str, Any]:
        """The service's model, device and limits."""
        return self._call(calls.info())

    def submit(
        self, file: File, *, idempotency_key: str | None = None, **options: Unpack[ReadOptions]
    ) -> Job:
        """Returns once the service has stored the document."""
        return self._call(calls.submit(file, idempotency_key, options))

    def job(self, job: Job | str) -> Job:
        """The job as it is now."""
        return self._call(calls.job(job))

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        """All of this key's jobs, newest first."""
        cursor: str | None = ""
        while cursor is not None:
            listed = self._call(calls.jobs(status, cursor or None))
            cursor = listed.next_cursor
            yield from listed.jobs

    def wait(self, job: Job | str, timeout: float | None = None) -> Job:
        """The job once it has ended, in whatever way. Raises TimeoutError."""
        for pause, call in calls.polls(job, timeout):
            time.sleep(pause)
            if (current := self._call(call)).ended:
                break
        return current

    def result(self, job: Job | str, *, partial: bool = False) -> Result:
        """What `read` would give. With `partial`, the pages that an unfinished job has."""
        return self._call(calls.result(job, partial))

    def download(
        self, job: Job | str, format: str, *, partial: bool = False, password: str | None = None
    ) -> Output:
        """What `convert` would give. A protected PDF's `pdf` needs its password again."""
        return self._call(calls.download(job, format, partial, password))

    def delete(self, job: Job | str) -> None:
        """Cancels the job, and erases its data."""
        self._call(calls.delete(job))

    def _call(self, call: Call[T]) -> T:
        return call.result(self._send(call, stream=False))

    def _send(self, call: Call[Any], stream: bool) -> httpx.Response:
        retries = self._retries_of(call)
        while True:
            try:
                with as_service_errors(), call.request(self._http, self.url) as request:
                    response = self._http.send(request, stream=stream)
                    if response.is_success:
                        return response
                    response.read()
                raise refusal(response)
            except ServiceError as error:
                time.sleep(retries.pause_after(error))


class PageStream(StreamReader):
    """Iterate over it once. Leaving its `with` block early stops the reading."""

    def __init__(self, client: Client, call: Call[None]) -> None:
        super().__init__()
        self._pages = self._read(client, call)

    def __iter__(self) -> Iterator[PageResult]:
        return self._pages

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pages.close()

    def _read(self, client: Client, call: Call[None]) -> Generator[PageResult, None, None]:
        with closing(client._send(call, stream=True)) as response, as_service_errors():
            self._begin(response)
            for data in response.iter_bytes():
                yield from self._feed(data)
        self._end()
