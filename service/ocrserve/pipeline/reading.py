"""One document: its pages, in the engine together and out again in order."""

import asyncio
import time
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Sequence,
)
from contextlib import aclosing
from itertools import islice
from pathlib import Path

from ocrserve import metrics
from ocrserve.document import Document, Page, PageStatus
from ocrserve.errors import NoPageReadable, Timeout
from ocrserve.pipeline.assembly import assemble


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
                if not ahead[0].done():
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

    async def document(
        self,
        id: str,
        filename: str | None,
        spill: Path | None = None,
        on_page: Callable[[Page], object] = lambda _: None,
    ) -> Document:
        """Reads every page. With `spill`, from `spool.file()`, a long document is kept there."""

        async def announced(pages: AsyncIterable[Page]) -> AsyncIterator[Page]:
            async for page in pages:
                on_page(page)
                yield page

        async with aclosing(self.pages()) as pages:
            return await self._document_of(announced(pages), id, filename, spill)

    async def document_of(self, pages: Iterable[Page], id: str, filename: str | None) -> Document:
        """For a caller that has taken the pages from `pages()` itself. Raises NoPageReadable."""

        async def each() -> AsyncIterator[Page]:
            for page in pages:
                yield page

        return await self._document_of(each(), id, filename, None)

    async def _document_of(
        self, pages: AsyncIterable[Page], id: str, filename: str | None, spill: Path | None
    ) -> Document:
        document = await assemble(
            pages,
            spill,
            id=id,
            model=self.model,
            filename=filename,
            page_count=self.page_count,
            seconds=lambda: self.seconds,
        )
        require_readable(document.pages)
        return document
