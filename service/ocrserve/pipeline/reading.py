"""One document: its pages, in the engine together and out again in order."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from itertools import islice

from ocrserve import metrics
from ocrserve.document import Document, Page, PageStatus
from ocrserve.errors import NoPageReadable, Timeout


def require_readable(pages: Sequence[Page]) -> None:
    if all(page.status is PageStatus.FAILED for page in pages):
        reason = pages[0].warnings[-1].message
        raise NoPageReadable(f"No page could be read. Page {pages[0].number}: {reason}")


class Reading:
    """An open document. Made by `Pipeline.open`, and valid inside that block."""

    def __init__(
        self,
        read_page: Callable[[int, Callable[[], None]], Awaitable[Page]],
        *,
        model: str,
        page_count: int,
        numbers: list[int],
        lookahead: int,
        timeout: float,
    ) -> None:
        self.model = model
        self.page_count = page_count
        self.numbers = numbers
        self._read_page = read_page
        self._lookahead = lookahead
        self._timeout = timeout
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    async def pages(self) -> AsyncGenerator[Page, None]:
        """Every page asked for, in order. Closing the generator aborts the unfinished ones.

        A finished page gives up its slot at once, so a slow consumer holds nothing in the engine.
        """
        queued = len(self.numbers)
        metrics.PAGES_QUEUED.inc(queued)

        def on_start() -> None:
            nonlocal queued
            queued -= 1
            metrics.PAGES_QUEUED.dec()

        numbers = iter(self.numbers)
        ahead: deque[asyncio.Future[Page]] = deque()
        try:
            for _ in self.numbers:
                for number in islice(numbers, self._lookahead - len(ahead)):
                    ahead.append(asyncio.ensure_future(self._read_page(number, on_start)))
                await asyncio.wait([ahead[0]], timeout=self._timeout - self.seconds)
                if not ahead[0].done():
                    raise Timeout(
                        f"The document was not read within {self._timeout:g} s. "
                        "Ask for fewer pages, or submit it to /jobs."
                    )
                yield ahead.popleft().result()
        finally:
            for task in ahead:
                task.cancel()
            metrics.PAGES_QUEUED.dec(queued)
            await asyncio.gather(*ahead, return_exceptions=True)

    async def document(self, id: str, filename: str | None) -> Document:
        async with aclosing(self.pages()) as stream:
            pages = tuple([page async for page in stream])
        require_readable(pages)
        return Document(id, self.model, filename, self.page_count, pages, self.seconds)
