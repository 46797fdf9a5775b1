"""Real pages for a service whose engine gives their recorded answers, found by the pixels."""

import asyncio
import math
import zlib
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import pypdfium2

from benchmarks.drafts.recorded import Recorded, answered_in
from benchmarks.drafts.service import Service
from ocrserve.ingest import Source
from ocrserve_vllm.preprocess import PageViews

FILES_AT_ONCE = 32
WARM_UP_FILES = 4
KEY_STRIDE = 16


def every_nth_pdf(folder: Path, every: int) -> list[Recorded]:
    recorded = answered_in(folder)
    taken = sorted({page.pdf for page in recorded})[::every]
    return [page for page in recorded if page.pdf in taken]


def key_of(views: PageViews) -> int:
    """From few pixels, since this too is on the event loop's clock."""
    return zlib.crc32(views.global_view[::KEY_STRIDE, ::KEY_STRIDE, 0].tobytes())


async def keyed(service: Service, pages: Sequence[Recorded]) -> dict[int, Recorded]:
    """An answer is to a whole page, so blank pages and those read in parts are left out."""
    ingestor = service.pipeline.ingestor

    async def key(page: Recorded) -> int | None:
        survey = await ingestor.survey(Source(page.pdf), page.number, service.pipeline.target)
        if len(survey.parts) != 1:
            return None
        return key_of((await ingestor.view(survey, survey.parts[0])).slice.image)

    found: dict[int, Recorded] = {}
    for own, page in zip(await asyncio.gather(*map(key, pages)), pages, strict=True):
        if own is not None:
            found.setdefault(own, page)
    return found


def documents(pages: Sequence[Recorded], scratch: Path) -> list[bytes]:
    """Each PDF, with these of its pages alone."""
    return [joined(own, scratch) for _, own in groupby(pages, attrgetter("pdf"))]


def joined(pages: Iterable[Recorded], scratch: Path) -> bytes:
    with pypdfium2.PdfDocument.new() as document:
        for pdf, own in groupby(pages, attrgetter("pdf")):
            with pypdfium2.PdfDocument(pdf) as source:
                document.import_pages(source, [page.number - 1 for page in own])
        document.save(path := scratch / "document.pdf")
    return path.read_bytes()


async def post_files(
    service: Service, pages: Sequence[Recorded], scratch: Path, least_pages: int = 1
) -> dict[str, dict[str, Any]]:
    """The runs that load the service send the files again until they have `least_pages`."""
    files, copies = documents(pages, scratch), math.ceil(least_pages / len(pages))
    await service.post(files[:WARM_UP_FILES])
    return {
        "one file at a time": await service.post(files),
        f"{FILES_AT_ONCE} files at once": await service.post(files * copies, FILES_AT_ONCE),
        "joined into one file": await service.post([joined([*pages] * copies, scratch)]),
    }
