"""A long document's JSON, written while its later pages are read, so that it leaves at once."""

import asyncio
import queue
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress
from itertools import chain

from fastapi import Response

from ocrserve.api.replies import document_headers
from ocrserve.api.streamed import StreamedDocument
from ocrserve.document import Page
from ocrserve.errors import storage_errors
from ocrserve.options import Format, Images, Options
from ocrserve.pipeline import Reading
from ocrserve.pipeline.assembly import PAGES_IN_MEMORY
from ocrserve.render import MEDIA_TYPES
from ocrserve.render.json_reply import EarlyJson
from ocrserve.storage.spool import Spool
from ocrserve.storage.threads import DaemonExecutor


def is_worth_it(reading: Reading, options: Options) -> bool:
    """A short document needs no disk. Figures would take more, as the JSON has each three times."""
    is_long = len(reading.numbers) > PAGES_IN_MEMORY
    return is_long and options.format is Format.JSON and options.images is not Images.EMBED


@asynccontextmanager
async def early_writer(spool: Spool, options: Options) -> AsyncIterator[EarlyJson]:
    """Its files have no names, so nothing can leave them behind."""
    spool.require_usable()
    with ExitStack() as files:
        with storage_errors():
            markdown = files.enter_context(tempfile.TemporaryFile(dir=spool.folder))
            pages = files.enter_context(tempfile.TemporaryFile(dir=spool.folder))
        try:
            yield EarlyJson(options, markdown, pages)
        finally:
            with suppress(OSError):  # Freeing hundreds of megabytes would stall the event loop.
                await asyncio.to_thread(files.pop_all().close)


async def early_response(
    reading: Reading, writer: EarlyJson, id: str, filename: str | None
) -> Response:
    def take(pages: Iterable[Page]) -> None:
        with storage_errors():
            writer.take(pages)

    async with aclosing(reading.pages()) as pages:
        await _hand_to_thread(pages, take)
    document = await reading.document_of(writer.outline.pages, id, filename)
    headers = document_headers(document, Format.JSON)
    return StreamedDocument(writer.write, document, headers, MEDIA_TYPES[Format.JSON])


async def _hand_to_thread(
    pages: AsyncIterable[Page], take: Callable[[Iterable[Page]], None]
) -> None:
    """In batches, each of which waits until `take` asks for it."""
    loop, has_room = asyncio.get_running_loop(), asyncio.Event()
    batches: queue.SimpleQueue[list[Page] | None] = queue.SimpleQueue()

    def next_batch() -> list[Page] | None:
        loop.call_soon_threadsafe(has_room.set)
        return batches.get()

    # A shared pool would run dry, since the thread is held for as long as the reading lasts.
    with DaemonExecutor(1, "early-json") as thread:
        taking = loop.run_in_executor(thread, take, chain.from_iterable(iter(next_batch, None)))
    taking.add_done_callback(lambda _: has_room.set())
    batch: list[Page] = []
    try:
        async for page in pages:
            batch.append(page)
            if len(batch) == PAGES_IN_MEMORY:
                await has_room.wait()
                if taking.done():
                    break
                has_room.clear()
                batches.put(batch)
                batch = []
        batches.put(batch)
    except BaseException:
        taking.cancel()
        raise
    finally:
        batches.put(None)
    await taking
