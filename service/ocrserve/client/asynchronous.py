"""The client for asyncio. `synchronous.py` describes each method."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from functools import cached_property
from typing import Any, Self, TypeVar, Unpack

import httpx

from ocrserve.client import calls
from ocrserve.client.calls import BaseClient, Call, File, ReadOptions
from ocrserve.client.errors import ServiceError, as_service_errors, refusal
from ocrserve.client.replies import Chunks, Job, Output, PageResult, Result, StreamReader

T = TypeVar("T")


class AsyncClient(BaseClient):
    """Every method raises ServiceError. It belongs to one event loop."""

    @cached_property
    def _http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(**self._http_options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def read(self, file: File, **options: Unpack[ReadOptions]) -> Result:
        return await self._call(calls.read(file, options))

    def stream(self, file: File, **options: Unpack[ReadOptions]) -> "AsyncPageStream":
        return AsyncPageStream(self, calls.stream(file, options))

    async def chunks(self, file: File, **options: Unpack[ReadOptions]) -> Chunks:
        return await self._call(calls.chunks(file, options))

    async def convert(self, file: File, format: str, **options: Unpack[ReadOptions]) -> Output:
        return await self._call(calls.convert(file, format, options))

    async def info(self) -> dict[str, Any]:
        return await self._call(calls.info())

    async def submit(
        self, file: File, *, idempotency_key: str | None = None, **options: Unpack[ReadOptions]
    ) -> Job:
        return await self._call(calls.submit(file, idempotency_key, options))

    async def job(self, job: Job | str) -> Job:
        return await self._call(calls.job(job))

    async def jobs(self, status: str | None = None) -> AsyncIterator[Job]:
        cursor: str | None = ""
        while cursor is not None:
            listed = await self._call(calls.jobs(status, cursor or None))
            cursor = listed.next_cursor
            for job in listed.jobs:
                yield job

    async def wait(self, job: Job | str, timeout: float | None = None) -> Job:
        for pause, call in calls.polls(job, timeout):
            await asyncio.sleep(pause)
            if (current := await self._call(call)).ended:
                break
        return current

    async def result(self, job: Job | str, *, partial: bool = False) -> Result:
        return await self._call(calls.result(job, partial))

    async def download(
        self, job: Job | str, format: str, *, partial: bool = False, password: str | None = None
    ) -> Output:
        return await self._call(calls.download(job, format, partial, password))

    async def delete(self, job: Job | str) -> None:
        await self._call(calls.delete(job))

    async def _call(self, call: Call[T]) -> T:
        return call.result(await self._send(call, stream=False))

    async def _send(self, call: Call[Any], stream: bool) -> httpx.Response:
        retries = self._retries_of(call)
        while True:
            try:
                with as_service_errors(), call.request(self._http, self.url) as request:
                    response = await self._http.send(request, stream=stream)
                    if response.is_success:
                        return response
                    await response.aread()
                raise refusal(response)
            except ServiceError as error:
                await asyncio.sleep(retries.pause_after(error))


class AsyncPageStream(StreamReader):
    """Iterate over it once. Leaving its `async with` block early stops the reading."""

    def __init__(self, client: AsyncClient, call: Call[None]) -> None:
        super().__init__()
        self._pages = self._read(client, call)

    def __aiter__(self) -> AsyncIterator[PageResult]:
        return self._pages

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pages.aclose()

    async def _read(
        self, client: AsyncClient, call: Call[None]
    ) -> AsyncGenerator[PageResult, None]:
        async with aclosing(await client._send(call, stream=True)) as response:
            self._begin(response)
            with as_service_errors():
                async for data in response.aiter_bytes():
                    for page in self._feed(data):
                        yield page
        self._end()
