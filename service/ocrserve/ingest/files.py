"""The files that this worker has open. Not thread-safe, like PDFium."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ocrserve.errors import OcrError, PageError
from ocrserve.ingest.images import ImageFile
from ocrserve.ingest.pdf import PdfFile
from ocrserve.ingest.raster import Source
from ocrserve.ingest.sniff import sniff

MAX_OPEN = 256
"""Documents take turns, so all that are being read must fit, or each page would open its file."""
MAX_HELD_BYTES = 256 << 20

_open: dict[tuple[Source, int, int, int], PdfFile | ImageFile] = {}


def opened(source: Source) -> PdfFile | ImageFile:
    status = source.path.stat()
    key = (source, status.st_ino, status.st_size, status.st_mtime_ns)
    file = _open.pop(key, None)
    if file is None:
        kind, _ = sniff(source.path)
        file = PdfFile(source) if kind == "pdf" else ImageFile(source.path, kind)
    _open[key] = file
    while len(_open) > 1 and (
        len(_open) > MAX_OPEN or sum(each.held_bytes for each in _open.values()) > MAX_HELD_BYTES
    ):
        _open.pop(next(iter(_open))).close()
    return file


@contextlib.contextmanager
def with_page(source: Source, number: int) -> Iterator[PdfFile | ImageFile]:
    """The open file. Any fault is raised as a PageError, since other pages may be readable."""
    try:
        file = opened(source)
        if not 1 <= number <= file.page_count:
            raise PageError("unreadable_page", f"The file has only {file.page_count} pages.")
        yield file
    except OcrError as error:
        raise PageError(error.code, error.detail) from None


def forget(path: Path) -> None:
    for key in [key for key in _open if key[0].path == path]:
        _open.pop(key).close()
