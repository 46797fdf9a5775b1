"""Quick access to PDFium's objects, of which a page can have many thousands."""

import contextlib
import ctypes
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

Objects = dict[int, list[int]]
"""The addresses of a page's objects by their type, also those within forms."""
TYPED_ANNOTATIONS = (pdfium_c.FPDF_ANNOT_WIDGET, pdfium_c.FPDF_ANNOT_FREETEXT)
FACET_SEGMENTS = 6
"""A path of no more is a bar, a triangle or a facet of a mesh."""
CONVEX_TOLERANCE = 0.05


def address(handle: Any) -> int:
    return ctypes.cast(handle, ctypes.c_void_p).value or 0


@cache
def by_address(name: str) -> Any:
    """PDFium's function with plain numbers for pointers, which is several times quicker to call."""
    function = getattr(pdfium_c, name)
    result, *arguments = (
        ctypes.c_void_p if kind and issubclass(kind, ctypes._Pointer) else kind
        for kind in (function.restype, *function.argtypes)
    )
    # A null pointer comes back as 0, and the calls are too short to let go of the GIL for.
    result = ctypes.c_size_t if result is ctypes.c_void_p else result
    return ctypes.PYFUNCTYPE(result, *arguments)(address(function))


def page_objects(page: pdfium.PdfPage) -> Objects:
    found: Objects = defaultdict(list)
    type_of = by_address("FPDFPageObj_GetType")
    holders = [(address(page.raw), "FPDFPage")]
    while holders:
        holder, family = holders.pop()
        member = by_address(f"{family}_GetObject")
        for index in range(by_address(f"{family}_CountObjects")(holder)):
            found[kind := type_of(item := member(holder, index))].append(item)
            if kind == pdfium_c.FPDF_PAGEOBJ_FORM:
                holders.append((item, "FPDFFormObj"))
    return found


def bounds(items: Iterable[int]) -> np.ndarray:
    """A box for each object, in the coordinates of the page or form that holds it."""
    edges = [ctypes.c_float() for _ in range(4)]
    boxes = []
    for item in items:
        by_address("FPDFPageObj_GetBounds")(item, *map(ctypes.addressof, edges))
        boxes.append([edge.value for edge in edges])
    return np.reshape(boxes, (-1, 4))


def has_only_line_art(page: pdfium.PdfPage, objects: Objects) -> bool:
    """Whether, its text aside, the page has only strokes and plain shapes, as a diagram does."""
    return not (
        objects[pdfium_c.FPDF_PAGEOBJ_IMAGE]
        or any(kind != pdfium_c.FPDF_ANNOT_LINK for kind, _ in _annotations(page))
        or any(map(_may_be_letter, objects[pdfium_c.FPDF_PAGEOBJ_PATH]))
    )


def _may_be_letter(path: int) -> bool:
    """A letter that was converted to outlines is filled, and has a hollow or a hole."""
    count = by_address("FPDFPath_CountSegments")(path)
    if count <= FACET_SEGMENTS or not _is_filled(path):
        return False
    points = np.zeros((count, 2), np.float32)
    for index, point in enumerate(points):
        segment = by_address("FPDFPath_GetPathSegment")(path, index)
        by_address("FPDFPathSegment_GetPoint")(segment, point.ctypes.data, point[1:].ctypes.data)
    hull = cv2.contourArea(cv2.convexHull(points))
    return not math.isclose(cv2.contourArea(points), hull, rel_tol=CONVEX_TOLERANCE)


def _is_filled(path: int) -> bool:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    by_address("FPDFPath_GetDrawMode")(path, ctypes.addressof(fill), ctypes.addressof(stroke))
    return fill.value != pdfium_c.FPDF_FILLMODE_NONE


def flatten_typed_annotations(page: pdfium.PdfPage) -> bool:
    """Makes filled fields and typed notes part of the page's text, once it is loaded again.

    If this returns True, the open document is no longer what the file holds.
    """
    if not any(kind in TYPED_ANNOTATIONS for kind, _ in _annotations(page)):
        return False
    # Flattening would replace boxes that the page only inherits.
    page.set_mediabox(*(shown := page.get_bbox()))
    page.set_cropbox(*shown)
    with without_highlights(page):
        pdfium_c.FPDFPage_Flatten(page, pdfium_c.FLAT_NORMALDISPLAY)
    return True


@contextlib.contextmanager
def without_highlights(page: pdfium.PdfPage) -> Iterator[None]:
    """A highlight tints the text under it, and hides nothing."""
    flags = {}
    for index, (kind, note) in enumerate(_annotations(page)):
        if kind == pdfium_c.FPDF_ANNOT_HIGHLIGHT:
            flags[index] = pdfium_c.FPDFAnnot_GetFlags(note)
            pdfium_c.FPDFAnnot_SetFlags(note, pdfium_c.FPDF_ANNOT_FLAG_HIDDEN)
    try:
        yield
    finally:
        for index, (_, note) in enumerate(_annotations(page) if flags else ()):
            if index in flags:
                pdfium_c.FPDFAnnot_SetFlags(note, flags[index])


def _annotations(page: pdfium.PdfPage) -> Iterator[tuple[int, Any]]:
    for index in range(pdfium_c.FPDFPage_GetAnnotCount(page)):
        note = pdfium_c.FPDFPage_GetAnnot(page, index)
        try:
            yield pdfium_c.FPDFAnnot_GetSubtype(note), note
        finally:
            pdfium_c.FPDFPage_CloseAnnot(note)
