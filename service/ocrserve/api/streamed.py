"""A reply that is written, in a thread, only as fast as its client takes it."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from inspect import GEN_CLOSED, getgeneratorstate
from typing import Any

from anyio import to_thread
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from ocrserve import metrics
from ocrserve.api.disconnect import while_connected
from ocrserve.document import Document, Page

BATCH_BYTES = 256 * 1024
"""Written in one visit to a thread. A reply that is shorter gets a Content-Length."""

Writer = Callable[[Document], Iterable[bytes]]


class _PagesUntil(Sequence[Page]):
    """Stops a writer at its next page, even one that goes through them all before it yields."""

    def __init__(self, pages: Sequence[Page], stop: threading.Event) -> None:
        self._pages, self._stop = pages, stop

    def __len__(self) -> int:
        return len(self._pages)

    def __getitem__(self, index: Any) -> Any:
        self._require_wanted()
        return self._pages[index]

    def __iter__(self) -> Iterator[Page]:
        for page in self._pages:
            self._require_wanted()
            yield page

    def _require_wanted(self) -> None:
        if self._stop.is_set():
            raise ClientDisconnect


class StreamedDocument(StreamingResponse):
    """An error in the first batch is an error reply. A later one cuts the connection."""

    def __init__(
        self, write: Writer, document: Document, headers: Mapping[str, str], media_type: str
    ) -> None:
        super().__init__((), headers=headers, media_type=media_type)
        self._stop, self._writing = threading.Event(), threading.Lock()
        self._seconds = 0.0
        pages = _PagesUntil(document.pages, self._stop)

        def pieces() -> Generator[bytes, None, None]:
            yield from write(replace(document, pages=pages))

        self._pieces = pieces()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with suppress(ClientDisconnect):
                await while_connected(receive, self.stream_response(send))
        finally:
            self._stop.set()
            if getgeneratorstate(self._pieces) != GEN_CLOSED:
                await to_thread.run_sync(self._close)
            metrics.STAGE_SECONDS.labels("render").observe(self._seconds)

    async def stream_response(self, send: Send) -> None:
        body, more = await self._batch_from_thread()
        if not more:
            self.headers["Content-Length"] = str(len(body))
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        while more:
            await send({"type": "http.response.body", "body": body, "more_body": True})
            body, more = await self._batch_from_thread()
        await send({"type": "http.response.body", "body": body})

    async def _batch_from_thread(self) -> tuple[bytes, bool]:
        # The writer is told to stop only after the cancellation, so that must not wait for it.
        return await to_thread.run_sync(self._next_batch, abandon_on_cancel=True)

    def _next_batch(self) -> tuple[bytes, bool]:
        """The bytes, and whether more may follow."""
        batch, started = bytearray(), time.monotonic()
        with self._writing:
            for piece in self._pieces:
                batch += piece
                if len(batch) >= BATCH_BYTES:
                    break
        self._seconds += time.monotonic() - started
        return bytes(batch), len(batch) >= BATCH_BYTES

    def _close(self) -> None:
        # A cancelled batch goes on in its thread until its next page.
        with self._writing:
            self._pieces.close()
