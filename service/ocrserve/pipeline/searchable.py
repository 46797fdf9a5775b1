"""A searchable PDF: each page's text layer is worked out alone, then all are written at once.

Pages pass from the one step to the other through files, so no process holds the document.
"""

import asyncio
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from ocrserve.document import Page, PageStatus, PageWarning
from ocrserve.errors import PageError, storage_errors
from ocrserve.ingest import Ingestor, Source, Target, open_pdf, page_dpi, tiff, upright_page
from ocrserve.ingest.sniff import sniff
from ocrserve.render import page_notice

if TYPE_CHECKING:
    from pikepdf import Pdf

    from ocrserve.render.pdf.writer import Addition

SIGNATURE_BROKEN = PageWarning(
    "signature_broken",
    "The PDF was digitally signed, and its searchable copy no longer verifies. Keep the original.",
)

_UNSHRUNK = Target(side=1_000_000)
_PDF_PAGES_PER_CALL = 16
"""Each call opens the PDF, which for a long one takes more time than a page does."""
_WRITE_SECONDS, _WRITE_SECONDS_PER_PAGE = 120, 0.5
_RESULT = "searchable.pdf"


async def searchable_pdf(
    ingestor: Ingestor, source: Source, target: Target, pages: Sequence[Page], destination: Path
) -> tuple[PageWarning, ...]:
    """Writes these pages of the source, with their text laid invisibly over them.

    Gives the warnings about the file as a whole. Raises StorageFull, or PageError if a page that
    was read cannot be given its text. `target` has no effect, since no page is drawn for a model.
    """
    with storage_errors():
        folder = Path(tempfile.mkdtemp(prefix=f"{destination.name}-", dir=destination.parent))
    try:
        info = await ingestor.inspect(source)
        notices = await _prepare_all(ingestor, source, pages, folder, info.kind == "pdf")
        timeout = _WRITE_SECONDS + _WRITE_SECONDS_PER_PAGE * len(pages)
        warnings = await ingestor.run(_write, source, notices, folder, timeout=timeout)
        # Moved here, so that a worker that outlives a cancelled call leaves nothing behind.
        (folder / _RESULT).replace(destination)
        return warnings
    finally:
        await ingestor.release(source)
        await asyncio.shield(asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True))


async def _prepare_all(
    ingestor: Ingestor, source: Source, pages: Sequence[Page], folder: Path, is_pdf: bool
) -> dict[int, str]:
    """Gives each page's notice, by number and in order."""
    notices: dict[int, str] = {}
    free = asyncio.Semaphore(ingestor.workers)

    async def prepare(batch: list[Page]) -> None:
        first = batch[0]
        try:
            await ingestor.run(_prepare_pdf if is_pdf else _prepare_frames, source, batch, folder)
        except PageError as error:
            if is_pdf or first.status is not PageStatus.FAILED:
                which = f"Page {first.number}{'' if len(batch) == 1 else ' or one after it'}"
                raise PageError(error.code, f"{which}: {error.message}") from None
            _picture_path(folder, first.number).unlink(missing_ok=True)
        finally:
            free.release()

    remaining, size = iter(pages), _PDF_PAGES_PER_CALL if is_pdf else 1
    try:
        async with asyncio.TaskGroup() as group:
            # In a thread, since the pages may be loaded from a disk or a database.
            while batch := await asyncio.to_thread(_next_pages, remaining, size):
                notices |= {page.number: page_notice(page) for page in batch}
                await free.acquire()
                group.create_task(prepare(batch))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return notices


def _next_pages(pages: Iterator[Page], count: int) -> list[Page]:
    """Without their figures, which are large and not needed."""
    return [
        replace(page, blocks=tuple(replace(block, image=None) for block in page.blocks))
        for page in islice(pages, count)
    ]


def _layer_path(folder: Path, number: int) -> Path:
    return folder / f"{number}.json"


def _picture_path(folder: Path, number: int) -> Path:
    return folder / f"{number}.picture"


# What follows runs in the workers, which alone import the PDF writer and its libraries.


@storage_errors()
def _prepare_pdf(source: Source, pages: Sequence[Page], folder: Path) -> None:
    from ocrserve.render.pdf.layer import Layer, lay_out
    from ocrserve.render.pdf.own_text import need_of

    with closing(open_pdf(source)) as document:
        for page in (page for page in pages if page.blocks):
            need, frame = need_of(page, document)
            if need.passages:
                layer = Layer(lay_out(need.passages, page, frame), need.supersedes)
                layer.save(_layer_path(folder, page.number))


@storage_errors()
def _prepare_frames(source: Source, pages: Sequence[Page], folder: Path) -> None:
    from ocrserve.render.pdf import pictures
    from ocrserve.render.pdf.layer import Frame, Layer, lay_out
    from ocrserve.render.pdf.passages import passages

    kind, _ = sniff(source.path)
    for page in pages:
        image = upright_page(source, page.number, _UNSHRUNK, 0)
        size = pictures.page_size(image.size, page_dpi(source, page.number, _UNSHRUNK))
        if kind == "tiff":
            image = _bilevel_frame(source.path, page.number) or image
        jpeg = source.path if kind == "jpeg" else None
        pictures.save_picture(image, size, jpeg, _picture_path(folder, page.number))
        if wanted := passages(page):
            placed = lay_out(wanted, page, Frame((0, 0, *size), page.rotation))
            Layer(placed).save(_layer_path(folder, page.number))


def _bilevel_frame(path: Path, number: int) -> Image.Image | None:
    """A fax's own pixels. They are oblong, and making them square would turn them grey."""
    with (
        tiff.PageReader(path, tiff.page_offsets(path)[number - 1]) as file,
        suppress(OSError, SyntaxError),  # A damaged frame is shown as it was read.
    ):
        frame = Image.open(file, formats=["TIFF"])
        return frame.copy() if frame.mode == "1" else None
    return None


@storage_errors()
def _write(source: Source, notices: dict[int, str], folder: Path) -> tuple[PageWarning, ...]:
    from pikepdf import Pdf

    from ocrserve.render.pdf import pictures
    from ocrserve.render.pdf.writer import Addition, write_searchable

    additions = [
        Addition(index, _layer_path(folder, number), notice)
        for index, (number, notice) in enumerate(notices.items())
    ]
    if sniff(source.path)[0] == "pdf":
        return _write_from_pdf(source, list(notices), additions, folder)
    pictures.join([_picture_path(folder, number) for number in notices], folder / "base.pdf")
    with Pdf.open(folder / "base.pdf") as pdf:
        write_searchable(pdf, additions, folder / _RESULT)
    return ()


def _write_from_pdf(
    source: Source, numbers: Sequence[int], additions: "Sequence[Addition]", folder: Path
) -> tuple[PageWarning, ...]:
    from pikepdf import Pdf
    from pypdfium2.raw import FPDF_GetSignatureCount

    from ocrserve.render.pdf.selection import is_signed
    from ocrserve.render.pdf.writer import write_searchable

    with closing(open_pdf(source)) as document:
        page_count, signed = len(document), FPDF_GetSignatureCount(document) > 0
    if len(numbers) == page_count and not any(a.notice or a.layer.exists() for a in additions):
        shutil.copyfile(source.path, folder / _RESULT)
        return ()
    source, password = _without_junk(source, folder / "base.pdf"), None
    if (pdf := _open_original(source, page_count)) is not None:
        signed = is_signed(pdf)  # PDFium also counts fields that nobody has signed yet.
        additions = [a._replace(page=n - 1) for a, n in zip(additions, numbers, strict=True)]
    else:
        password = _rebuild(source, numbers, folder / "rebuilt.pdf")
        pdf = Pdf.open(folder / "rebuilt.pdf")
    with pdf:
        write_searchable(pdf, additions, folder / _RESULT, password)
    return (SIGNATURE_BROKEN,) if signed else ()


def _without_junk(source: Source, copy: Path) -> Source:
    """From the PDF's header on."""
    if not (offset := sniff(source.path)[1]):
        return source
    with source.path.open("rb") as original, copy.open("wb") as file:
        original.seek(offset)
        shutil.copyfileobj(original, file)
    return replace(source, path=copy)


def _open_original(source: Source, page_count: int) -> "Pdf | None":
    """None if the file is damaged, and qpdf does not find in it the pages that PDFium does."""
    from pikepdf import PasswordError, Pdf, PdfError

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
