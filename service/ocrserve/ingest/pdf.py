"""PDF files, through PDFium."""

import contextlib
import io
import unicodedata
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from PIL import Image

from ocrserve.document import PageWarning
from ocrserve.errors import PageError, PasswordRequired, UnreadableDocument, WrongPassword
from ocrserve.ingest.picture import Picture, budget_scale
from ocrserve.ingest.raster import Source
from ocrserve.ingest.sniff import sniff
from ocrserve.ingest.text_layer import read_text_layer

POINTS_PER_INCH = 72
PAGES_PER_OPENING = 16
"""PDFium keeps all it has parsed until the document is closed."""
ROUNDING_MARGIN = 1 - 1e-9
"""Sizes are rounded up, so a scale a hair too large would add a pixel."""

MISSING_FONTS = PageWarning(
    "missing_fonts",
    "Some text was not drawn: its font is neither in the PDF nor on the server. Embed the fonts, "
    "or install them on the server (for Chinese, Japanese and Korean: fonts-noto-cjk).",
)
XFA_FORM = PageWarning(
    "xfa_form",
    "This is a dynamic XFA form, which only Adobe's software draws in full. "
    "Print it to a new PDF there, and send that.",
)
DAMAGED = PageWarning(
    "damaged_page", "Part of this page is damaged and was not drawn. Export the PDF again."
)


class _Tail(io.FileIO):
    """A file from `offset` on."""

    def __init__(self, path: Path, offset: int) -> None:
        super().__init__(path)
        self._offset = offset
        self.seek(0)

    def seek(self, position: int, whence: int = io.SEEK_SET, /) -> int:
        shift = self._offset if whence == io.SEEK_SET else 0
        return super().seek(position + shift, whence) - self._offset

    def tell(self) -> int:
        return super().tell() - self._offset


def open_pdf(source: Source) -> pdfium.PdfDocument:
    """The document, with its forms ready to be drawn. For workers only; the caller closes it."""
    document, _ = _unlock(source)
    return document


def _unlock(source: Source) -> tuple[pdfium.PdfDocument, str]:
    _, offset = sniff(source.path)
    given = (source.password or "").encode(errors="replace").decode()
    # A password that the file does not need is no error.
    for password in dict.fromkeys([given, unicodedata.normalize("NFKC", given), ""]):
        # A document without pages sets no error code, so replace that of the last failure.
        pdfium_c.FPDF_LoadMemDocument64(b"-", 1, None)
        try:
            content = _Tail(source.path, offset) if offset else source.path
            document = pdfium.PdfDocument(content, password or None, autoclose=True)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium_c.FPDF_ERR_PASSWORD:
                continue
            if error.err_code == pdfium_c.FPDF_ERR_SECURITY:
                raise UnreadableDocument(
                    "The PDF is protected by a certificate or by DRM. Send an unprotected copy."
                ) from None
            raise UnreadableDocument(
                "The PDF is damaged, cut short or without pages. Export or download it again."
            ) from None
        if document.init_forms():
            pdfium_c.FPDF_RemoveFormFieldHighlight(document.formenv)
        return document, password
    if given:
        raise WrongPassword("The password does not open this PDF. Check the option `password`.")
    raise PasswordRequired("The PDF is encrypted. Send its password in the option `password`.")


class PdfFile:
    kind = "pdf"

    def __init__(self, source: Source) -> None:
        self._source = source
        self._document, self._password = _unlock(source)
        self._pages_loaded = 0
        self.page_count = len(self._document)

    def close(self) -> None:
        self._document.close()

    def picture(self, number: int, side: int) -> Picture:
        with self._page(number) as page:
            scale = budget_scale(*page.get_size(), side) * ROUNDING_MARGIN
            bitmap = page.render(scale, rev_byteorder=True, prefer_bgrx=True)
            image, pixels = _fewest_channels(bitmap.to_numpy())
            layer = read_text_layer(page, pixels)
            bitmap.close()
        warnings = [MISSING_FONTS] if layer.inkless else []
        if self._document.get_formtype() == pdfium_c.FORMTYPE_XFA_FULL:
            warnings.append(XFA_FORM)
        return Picture(image, scale * POINTS_PER_INCH, layer, tuple(warnings))

    def damage(self, number: int) -> PageWarning | None:
        """PDFium silently skips what it cannot decode, so a page that looks blank is checked."""
        with self._page(number) as page:
            images = page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE])
            if not all(map(_decodes, images)):
                return DAMAGED
        return None if self._content_is_sound(number) else DAMAGED

    def _page(self, number: int) -> contextlib.closing[Any]:
        if self._pages_loaded >= PAGES_PER_OPENING:
            fresh = open_pdf(self._source)
            self.close()
            self._document, self._pages_loaded = fresh, 0
        self._pages_loaded += 1
        try:
            return contextlib.closing(self._document[number - 1])
        except pdfium.PdfiumError:
            raise PageError(
                "unreadable_page", "This page of the PDF is damaged. Export the PDF again."
            ) from None

    def _content_is_sound(self, number: int) -> bool:
        import pikepdf  # Only pages that look blank need it.

        _, offset = sniff(self._source.path)
        with _Tail(self._source.path, offset) as file:
            try:
                document = pikepdf.open(file, password=self._password)
                page = document.pages[number - 1]
            except (pikepdf.PdfError, pikepdf.PasswordError, IndexError):
                return True  # qpdf repairs files differently; that says nothing of this page.
            with document:
                document.get_warnings()  # Those so far concern the file as a whole.
                try:
                    pikepdf.parse_content_stream(page)
                except (pikepdf.PdfError, TypeError):
                    return False
                return not document.get_warnings()


def _fewest_channels(rgbx: np.ndarray) -> tuple[Image.Image, np.ndarray]:
    red, green, blue, _ = cv2.split(rgbx)
    if np.array_equal(red, green) and np.array_equal(green, blue):
        return Image.fromarray(green), green
    return Image.frombytes("RGB", green.shape[::-1], rgbx.data, "raw", "RGBX"), rgbx


def _decodes(image: pdfium.PdfImage) -> bool:
    try:
        image.get_bitmap().close()
    except pdfium.PdfiumError:
        return False
    return True
