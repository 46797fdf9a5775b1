"""Holds the text that a PDF's page already has against what was read, to decide what it needs."""

import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ocrserve import boxes
from ocrserve.document import Box, Origin, Page
from ocrserve.render.pdf.layer import Frame
from ocrserve.render.pdf.passages import PdfPassage, passages
from ocrserve.similarity import letters, split_words

_MOST = 0.5
_BOX_MARGIN = 0.005
"""Of the page's width. A model's box is often a little too tight."""
_RUN = 12
"""Letters in a row that are unlikely to recur on a page by chance."""
_NOT_TEXT = ("Cc", "Co", "Cn", "Cs")
"""Unicode's control, private, unassigned and surrogate codes."""


class MissingText(NamedTuple):
    passages: list[PdfPassage]
    supersedes: bool = False
    """The page's own text is wrong, and is to be kept from extractors."""


class OwnText:
    def __init__(self, page: pdfium.PdfPage, frame: Frame) -> None:
        self._page, self._frame = page, frame
        self._characters = page.get_textpage()
        # A form's values are text already, and a copy would outlive their editing.
        self._fields = list(_field_rectangles(page))
        self.letters = letters(self.under(boxes.WHOLE_PAGE))

    def under(self, *places: Box) -> str:
        """Without spaces."""
        texts = (self._characters.get_text_bounded(*self._frame.rectangle(b)) for b in places)
        return "".join("".join(texts).split())

    def is_in_field(self, box: Box) -> bool:
        return any(boxes.holds(field, self._frame.rectangle(box)) for field in self._fields)

    def is_scan(self) -> bool:
        images = self._page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE])
        covered = sum(boxes.area(image.get_bounds()) for image in images)
        return covered > _MOST * boxes.area(self._frame.box)

    def faults(self, places: Sequence[Box]) -> tuple[bool, bool]:
        """Whether most of it there is invisible, as an earlier OCR is; and whether it is junk."""
        characters, count, invisible, unmapped = self._characters, 0, 0, 0
        areas = [self._frame.rectangle(box) for box in places]
        for index in range(characters.count_chars()):
            owner = pdfium_c.FPDFText_GetTextObject(characters, index)
            box = characters.get_charbox(index)
            if owner and any(boxes.holds(area, box) for area in areas):
                mode = pdfium_c.FPDFTextObj_GetTextRenderMode(owner)
                code = min(pdfium_c.FPDFText_GetUnicode(characters, index), sys.maxunicode)
                count += 1
                invisible += mode == pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE
                unmapped += unicodedata.category(chr(code)) in _NOT_TEXT or (
                    pdfium_c.FPDFText_HasUnicodeMapError(characters, index) == 1
                )
        return invisible > _MOST * count, unmapped > _MOST * count


def _field_rectangles(page: pdfium.PdfPage) -> Iterator[Box]:
    for index in range(pdfium_c.FPDFPage_GetAnnotCount(page)):
        annotation, area = pdfium_c.FPDFPage_GetAnnot(page, index), pdfium_c.FS_RECTF()
        is_field = pdfium_c.FPDFAnnot_GetSubtype(annotation) == pdfium_c.FPDF_ANNOT_WIDGET
        if is_field and pdfium_c.FPDFAnnot_GetRect(annotation, area):
            yield boxes.union([(area.left, area.bottom) * 2, (area.right, area.top) * 2])
        pdfium_c.FPDFPage_CloseAnnot(annotation)


def need_of(page: Page, document: pdfium.PdfDocument) -> tuple[MissingText, Frame]:
    with closing(document[page.number - 1]) as original:
        frame = Frame(original.get_bbox(), original.get_rotation() + page.rotation)
        return _need(page, OwnText(original, frame)), frame


def _need(page: Page, own: OwnText) -> MissingText:
    """Passage by passage, because a scan often has a stamp or a watermark as its only text."""
    read = [kept for each in passages(page) if (kept := _outside_fields(each, own)).tokens]
    beneath = [own.under(*_places(passage)) for passage in read]
    found = [_share_found(p, text, own.letters) for p, text in zip(read, beneath, strict=True)]
    contradicted = [
        place
        for passage, text, share in zip(read, beneath, found, strict=True)
        if share < 1 and len(text) > _MOST * sum(len(token.text) for token in passage.tokens)
        for place in _places(passage)
    ]
    if contradicted and _is_better(page, read, own, contradicted):
        return MissingText(read, supersedes=True)
    wanted = (
        passage if share < _MOST else _bare_words(passage, own, letters(text))
        for passage, text, share in zip(read, beneath, found, strict=True)
    )
    return MissingText([passage for passage in wanted if passage.tokens])


def _is_better(page: Page, read: Sequence[PdfPassage], own: OwnText, places: Sequence[Box]) -> bool:
    """A sound layer must never give way to a reading that nothing vouches for."""
    if page.verified_by is Origin.TEXT_LAYER:
        return False
    verified = page.verified_by is Origin.LINE_READER
    is_invisible, is_unmapped = own.faults(places)
    prose = " ".join(passage.prose for passage in read)
    is_same_text = len(letters(prose)) > _MOST * len(own.letters) and (
        _share_of_words(prose, own.letters) > _MOST
    )
    if is_unmapped or not is_same_text:
        return is_unmapped or verified
    # Typed text that is nearly what was read is right. An earlier OCR of a scan is not.
    return (is_invisible or own.is_scan()) if verified else (is_invisible and not page.flagged)


def _places(passage: PdfPassage) -> list[Box]:
    placed = (token.box for token in passage.tokens if token.box)
    strays = [box for box in placed if not any(boxes.holds(b, box) for b in passage.boxes)]
    known = [boxes.grown(box, _BOX_MARGIN, 0) for box in (*passage.boxes, *strays)]
    return known or [boxes.WHOLE_PAGE]


def _share_found(passage: PdfPassage, beneath: str, page: str) -> float:
    """How much of the passage a search of the PDF's own text would find, from 0 to 1."""
    ours = letters(passage.prose)
    if not ours:
        return float(bool(beneath))
    share = _share_of_words(passage.prose, letters(beneath))
    if share >= _MOST:
        return share
    # The model may have misplaced the box.
    runs = [ours[start : start + _RUN] for start in range(0, len(ours) - _RUN + 1, _RUN)]
    return max(share, sum(run in page for run in runs) / max(len(runs), 1))


def _share_of_words(text: str, among: str) -> float:
    """By letters, in any order. PDFium may give Arabic and Hebrew words backwards."""
    words = [letters(word) for word in split_words(text)]
    found = sum(len(word) for word in words if word in among or word[::-1] in among)
    return found / max(sum(map(len, words)), 1)


def _outside_fields(passage: PdfPassage, own: OwnText) -> PdfPassage:
    if passage.boxes and all(map(own.is_in_field, passage.boxes)):
        return replace(passage, tokens=())
    tokens = tuple(t for t in passage.tokens if not (t.box and own.is_in_field(t.box)))
    return replace(passage, tokens=tokens)


def _bare_words(passage: PdfPassage, own: OwnText, beneath: str) -> PdfPassage:
    """Words with no text at all beneath them, such as a picture's in a typed table."""
    lacking = (token for token in passage.tokens if letters(token.text) not in beneath)
    bare = (token for token in lacking if token.box and not own.under(token.box))
    return replace(passage, tokens=tuple(bare))
