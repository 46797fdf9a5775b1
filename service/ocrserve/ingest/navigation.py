"""A PDF's links and bookmarks."""

import ctypes
import re
from collections import defaultdict
from urllib.parse import quote

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ocrserve.document import Bookmark, Link
from ocrserve.ingest.geometry import moved_boxes
from ocrserve.ingest.glyphs import to_pixels

WEB_OR_MAIL = re.compile(r"(https?://|mailto:).", re.I)
URL_SIGNS = "%/:?#[]@!$&'()*+,;="


def read_links(page: pdfium.PdfPage, size: tuple[int, int]) -> tuple[Link, ...]:
    """Those to the web or to mail, with their boxes on a picture of this size."""
    links = []
    position, link = ctypes.c_int(), pdfium_c.FPDF_LINK()
    matrix = to_pixels(page, size)
    while pdfium_c.FPDFLink_Enumerate(page, position, ctypes.byref(link)):
        if WEB_OR_MAIL.match(url := _url(page.pdf, link)):
            boxes = (moved_boxes(_areas(link), matrix) / (size * 2)).clip(0, 1)
            links += [Link(url, (a, b, c, d)) for a, b, c, d in boxes.tolist() if a < c and b < d]
    return tuple(links)


def _url(document: pdfium.PdfDocument, link: pdfium_c.FPDF_LINK) -> str:
    action = pdfium_c.FPDFLink_GetAction(link)
    length = pdfium_c.FPDFAction_GetURIPath(document, action, None, 0)
    buffer = ctypes.create_string_buffer(length + 1)
    pdfium_c.FPDFAction_GetURIPath(document, action, buffer, length)
    return quote(buffer.value.strip(), URL_SIGNS)


def _areas(link: pdfium_c.FPDF_LINK) -> np.ndarray:
    """A link that runs over several lines has an area on each."""
    areas = []
    for index in range(pdfium_c.FPDFLink_CountQuadPoints(link)):
        quad = pdfium_c.FS_QUADPOINTSF()
        pdfium_c.FPDFLink_GetQuadPoints(link, index, quad)
        corners = np.frombuffer(quad, np.float32).reshape(4, 2)
        areas.append([*corners.min(axis=0), *corners.max(axis=0)])
    whole = pdfium_c.FS_RECTF()
    pdfium_c.FPDFLink_GetAnnotRect(link, whole)
    return np.array(areas or [[whole.left, whole.bottom, whole.right, whole.top]], float)


def read_bookmarks(document: pdfium.PdfDocument) -> dict[int, tuple[Bookmark, ...]]:
    """By the number of the page that they lead to."""
    found = defaultdict(list)
    for entry in document.get_toc():
        destination = entry.get_dest()
        index = destination.get_index() if destination else None
        try:
            title = " ".join(entry.get_title().split())
        except UnicodeDecodeError:
            continue
        if index is not None and title:
            found[index + 1].append(Bookmark(title, entry.level + 1))
    return {number: tuple(entries) for number, entries in found.items()}
