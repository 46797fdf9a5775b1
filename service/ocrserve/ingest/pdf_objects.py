"""Quick access to PDFium's objects, of which a page can have many thousands."""

import contextlib
import ctypes
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

Objects = dict[int, list[int]]
"""The addresses of a page's objects by their type, also those within forms."""
TYPED_ANNOTATIONS = (pdfium_c.FPDF_ANNOT_WIDGET, pdfium_c.FPDF_ANNOT_FREETEXT)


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
    return ctypes.CFUNCTYPE(result, *arguments)(address(function))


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
