"""The one place where pages become a Document. A long one keeps its pages on disk."""

import asyncio
import os
import pickle
from collections.abc import AsyncIterable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

from ocrserve.document import Document, DocumentStatus, Page
from ocrserve.errors import storage_errors
from ocrserve.workers.channel import Pickler

PAGES_IN_MEMORY = 8
"""Pages go to disk this many at a time, so a short document never touches it."""


class SpooledPages(Sequence[Page]):
    """Pages in a file that only this process writes. Each is loaded whenever it is asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: list[int] = []

    def extend(self, pages: Sequence[Page]) -> None:
        # Append mode would hide the loss of the file, and old offsets would find other pages.
        with storage_errors(), self._path.open("r+b" if self._offsets else "wb") as file:
            file.seek(0, os.SEEK_END)
            for page in pages:
                self._offsets.append(file.tell())
                Pickler(file, pickle.HIGHEST_PROTOCOL).dump(page)

    def __len__(self) -> int:
        return len(self._offsets)

    @overload
    def __getitem__(self, index: int) -> Page: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Page]: ...
    def __getitem__(self, index: int | slice) -> Page | Sequence[Page]:
        if isinstance(index, slice):
            part = SpooledPages(self._path)
            part._offsets = self._offsets[index]
            return part
        with storage_errors(), self._path.open("rb") as file:
            file.seek(self._offsets[index])
            return pickle.load(file)  # noqa: S301 (our own objects, from our private spool)


@dataclass(frozen=True)
class _AssembledDocument(Document):
    """Knows its status without loading its pages."""

    known_status: DocumentStatus = DocumentStatus.OK

    @property
    def status(self) -> DocumentStatus:
        return self.known_status


async def assemble(
    pages: AsyncIterable[Page],
    spill: Path | None,
    *,
    id: str,
    model: str,
    filename: str | None,
    page_count: int,
    seconds: Callable[[], float],
    complete: bool = True,
) -> Document:
    """With `spill`, a new path in the spool, the document is valid while that path is kept.

    `seconds` is asked after the last page. A document that is not `complete` is always partial.
    """
    spooled = SpooledPages(spill) if spill else None
    held: list[Page] = []
    whole = complete
    async for page in pages:
        whole = whole and not page.flagged
        if spooled is not None and len(held) == PAGES_IN_MEMORY:
            await asyncio.to_thread(spooled.extend, held)
            held = []
        held.append(page)
    if spooled:
        await asyncio.to_thread(spooled.extend, held)
    elif complete:
        return Document(id, model, filename, page_count, tuple(held), seconds())
    status = DocumentStatus.OK if whole else DocumentStatus.PARTIAL
    kept = spooled or tuple(held)
    return _AssembledDocument(id, model, filename, page_count, kept, seconds(), known_status=status)
