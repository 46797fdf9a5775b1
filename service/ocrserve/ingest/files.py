"""The files that this worker has open. Not thread-safe, like PDFium."""

from pathlib import Path

from ocrserve.ingest.images import ImageFile
from ocrserve.ingest.pdf import PdfFile
from ocrserve.ingest.raster import Source
from ocrserve.ingest.sniff import sniff

MAX_OPEN = 4

_open: dict[tuple[Source, int, int, int], PdfFile | ImageFile] = {}


def opened(source: Source) -> PdfFile | ImageFile:
    status = source.path.stat()
    key = (source, status.st_ino, status.st_size, status.st_mtime_ns)
    file = _open.pop(key, None)
    if file is None:
        kind, _ = sniff(source.path)
        file = PdfFile(source) if kind == "pdf" else ImageFile(source.path, kind)
    _open[key] = file
    if len(_open) > MAX_OPEN:
        _open.pop(next(iter(_open))).close()
    return file


def forget(path: Path) -> None:
    for key in [key for key in _open if key[0].path == path]:
        _open.pop(key).close()
