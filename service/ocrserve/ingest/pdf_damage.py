"""PDFium silently skips what it cannot decode; qpdf says so."""

import contextlib
from typing import BinaryIO

import pikepdf


class ContentCheck:
    """Finds nothing in a file that qpdf cannot open, or whose pages it counts differently."""

    def __init__(self, file: BinaryIO, password: str, page_count: int) -> None:
        self._file = file
        self._document: pikepdf.Pdf | None = None
        with contextlib.suppress(Exception):
            document = pikepdf.open(file, password=password, inherit_page_attributes=False)
            if len(document.pages) == page_count:
                self._document = document

    def close(self) -> None:
        if self._document is not None:
            self._document.close()
        self._file.close()

    @property
    def is_portfolio(self) -> bool:
        return self._document is not None and "/Collection" in self._document.Root

    def is_damaged(self, number: int, strictly: bool = False) -> bool:
        """Whether content is missing or does not decode; `strictly`, also if it does not parse."""
        if self._document is None:
            return False
        try:
            return _is_damaged(self._document, number, strictly)
        except Exception:  # PDFium has drawn the page; a check that breaks must not cost it.
            return strictly


def _is_damaged(document: pikepdf.Pdf, number: int, strictly: bool) -> bool:
    page = document.pages[number - 1]
    # Only this view tells a reference to a lost object from a page without content.
    entries = page.obj.as_dict()
    if "/Contents" not in entries:
        return False
    contents = entries["/Contents"]
    streams = list(contents) if isinstance(contents, pikepdf.Array) else [contents]
    if not all(isinstance(stream, pikepdf.Stream) for stream in streams):
        return True
    try:
        for stream in streams:
            stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)
    except (pikepdf.PdfError, pikepdf.DataDecodingError):
        return True
    document.get_warnings()  # Drops those about faults that were repaired.
    if strictly:
        pikepdf.parse_content_stream(page)
    return bool(document.get_warnings())
