"""A searchable PDF: each page's text layer is worked out alone, then all are written at once.

Pages pass from the one step to the other through files, so no process holds the document.
"""

import asyncio
import math
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ocrserve.document import Page, PageStatus, PageWarning
from ocrserve.errors import PageError
from ocrserve.ingest import Ingestor, Source, Target, open_pdf, page_dpi, upright_page
from ocrserve.ingest.sniff import sniff
from ocrserve.render import page_notice

if TYPE_CHECKING:
    from pikepdf import Pdf

_UNSHRUNK = Target(side=1_000_000)
_WRITE_SECONDS, _WRITE_SECONDS_PER_PAGE = 120, 0.5
_RESULT = "searchable.pdf"


async def searchable_pdf(
    ingestor: Ingestor, source: Source, target: Target, pages: Sequence[Page], destination: Path
) -> tuple[PageWarning, ...]:
    """Writes these pages of the source, with their text laid invisibly over them.

    Raises PageError if a page that was read cannot be given its text.
    """
    folder = Path(tempfile.mkdtemp(prefix=f"{destination.name}-", dir=destination.parent))
    try:
        is_pdf = (await ingestor.inspect(source)).kind == "pdf"
        await _prepare_all(ingestor, source, target, pages, folder, is_pdf)
        notices = {page.number: page_notice(page) for page in pages}
        timeout = _WRITE_SECONDS + _WRITE_SECONDS_PER_PAGE * len(pages)
        await ingestor.run(_write, source, notices, folder, timeout=timeout)
        # Moved here, so that a worker that outlives a cancelled call leaves nothing behind.
        (folder / _RESULT).replace(destination)
        return ()
    finally:
        await ingestor.release(source)
        await asyncio.shield(asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True))


async def _prepare_all(
    ingestor: Ingestor,
    source: Source,
    target: Target,
    pages: Sequence[Page],
    folder: Path,
    is_pdf: bool,
) -> None:
    prepare = _prepare_pdf_page if is_pdf else _prepare_frame

    async def work(queue: Iterator[Page]) -> None:
        for page in queue:
            try:
                await ingestor.run(prepare, source, target, page, folder)
            except PageError as error:
                if page.status is not PageStatus.FAILED:
                    raise PageError(error.code, f"Page {page.number}: {error.message}") from None
                _picture_path(folder, page.number).unlink(missing_ok=True)

    queue = (page for page in pages if page.blocks or not is_pdf)
    tasks = [asyncio.create_task(work(queue)) for _ in range(ingestor.workers)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def _layer_path(folder: Path, number: int) -> Path:
    return folder / f"{number}.json"


def _picture_path(folder: Path, number: int) -> Path:
    return folder / f"{number}.picture"


# What follows runs in the workers, which alone import the PDF writer and its libraries.


def _prepare_pdf_page(source: Source, target: Target, page: Page, folder: Path) -> None:
    from ocrserve.render.pdf import layer

    with closing(open_pdf(source)) as document:
        original = document[page.number - 1]
        frame = layer.Frame(original.get_bbox(), original.get_rotation() + page.rotation)
        text = original.get_textpage()
        wanted = layer.missing(
            layer.passages(page), lambda box: text.get_text_bounded(*frame.rectangle(box))
        )
    if wanted:
        upright = upright_page(source, page.number, target, page.rotation)
        layer.lay_out(wanted, page, upright, frame).save(_layer_path(folder, page.number))


def _prepare_frame(source: Source, target: Target, page: Page, folder: Path) -> None:
    from ocrserve.render.pdf import layer, pictures

    image = upright_page(source, page.number, _UNSHRUNK, 0)
    size = pictures.page_size(image.size, page_dpi(source, page.number, _UNSHRUNK))
    jpeg = source.path if sniff(source.path)[0] == "jpeg" else None
    pictures.save_picture(image, size, jpeg, _picture_path(folder, page.number))
    if wanted := layer.passages(page):
        factor = max(math.floor(min(image.size) / target.side), 1)
        upright = image.convert("L").reduce(factor).rotate(-page.rotation, expand=True)
        frame = layer.Frame((0, 0, *size), page.rotation)
        layer.lay_out(wanted, page, upright, frame).save(_layer_path(folder, page.number))


def _write(source: Source, notices: dict[int, str], folder: Path) -> None:
    from pikepdf import Pdf

    from ocrserve.render.pdf import pictures
    from ocrserve.render.pdf.writer import Addition, write_searchable

    kind, offset = sniff(source.path)
    base, password = folder / "base.pdf", None
    if kind != "pdf":
        pictures.join([_picture_path(folder, number) for number in notices], base)
    elif offset:
        with source.path.open("rb") as original, base.open("wb") as copy:
            original.seek(offset)
            shutil.copyfileobj(original, copy)
        source = replace(source, path=base)
    pdf = _open_original(source) if kind == "pdf" else None
    indices = [number - 1 for number in notices] if pdf is not None else range(len(notices))
    if pdf is None and kind == "pdf":
        base = folder / "rebuilt.pdf"
        password = _rebuild(source, list(notices), base)
    additions = [
        Addition(index, _layer_path(folder, number), notice)
        for index, (number, notice) in zip(indices, notices.items(), strict=True)
    ]
    with Pdf.open(base) if pdf is None else pdf as document:
        write_searchable(document, additions, folder / _RESULT, password)


def _open_original(source: Source) -> "Pdf | None":
    """None if the file is damaged, and qpdf does not find in it the pages that PDFium does."""
    from pikepdf import PasswordError, Pdf, PdfError

    with closing(open_pdf(source)) as document:
        page_count = len(document)
    given = source.password or ""
    for password in (given, unicodedata.normalize("NFKC", given), ""):
        with suppress(PasswordError, PdfError, UnicodeError, RuntimeError):
            pdf = Pdf.open(source.path, password=password, inherit_page_attributes=True)
            if len(pdf.pages) == page_count:
                return pdf
            pdf.close()
    return None


def _rebuild(source: Source, numbers: Sequence[int], destination: Path) -> str | None:
    """Copies the pages as PDFium sees them, and returns the password that they were under."""
    import pypdfium2 as pdfium

    from ocrserve.render.pdf.pictures import A4_POINTS

    with closing(open_pdf(source)) as document, closing(pdfium.PdfDocument.new()) as copy:
        for count, number in enumerate(numbers):
            with suppress(pdfium.PdfiumError):
                copy.import_pages(document, [number - 1])
            if len(copy) == count:
                copy.new_page(*A4_POINTS)
        copy.save(destination)
        encrypted = pdfium.raw.FPDF_GetSecurityHandlerRevision(document) >= 0
    return source.password if encrypted else None
