"""A PDF page's own text, checked against the ink where its characters should be."""

import contextlib
import ctypes
import math
import sys
from collections import Counter

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ocrserve.ingest.picture import TextLayer

EVEN_SAMPLE = 64
RARE_SAMPLE = 64
MIN_CONTRAST = 12
AGREEMENT = 0.8
NEARLY_WHITE = 235
MIN_INKLESS = 2
LAST_LATIN = 0xFF
SHAPELESS_POINTS = 0.01
UNPAINTED = (pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium_c.FPDF_TEXTRENDERMODE_CLIP)
SOFT_HYPHENS = str.maketrans({"\x02": "-\n", "\ufffe": "-\n", "\r": None})


def read_text_layer(page: pdfium.PdfPage, pixels: np.ndarray) -> TextLayer:
    """`pixels` is the rendered page. A sample of the characters stands for all."""
    with contextlib.closing(page.get_textpage()) as characters:
        count = characters.count_chars()
        if count <= 0:
            return TextLayer()
        even = range(0, count, math.ceil(count / EVEN_SAMPLE))
        turns: Counter[int] = Counter()
        fonts_with_ink: set[int] = set()
        shapeless: Counter[int] = Counter()
        unavailable = 0
        for index in {*even, *_rare_characters(characters)}:
            patch = _patch(page, characters, index, pixels)
            if patch is None:
                continue
            font = pdfium_c.FPDFTextObj_GetFont(pdfium_c.FPDFText_GetTextObject(characters, index))
            address = ctypes.cast(font, ctypes.c_void_p).value or 0
            if np.ptp(patch, axis=(0, 1)).max() >= MIN_CONTRAST:
                fonts_with_ink.add(address)
                if index in even:
                    turns[_upright_turn(page, characters, index)] += 1
            elif not _is_white(characters, index):
                # PDFium carries substitutes for Latin letters.
                foreign = pdfium_c.FPDFText_GetUnicode(characters, index) > LAST_LATIN
                if foreign and not pdfium_c.FPDFFont_GetIsEmbedded(font):
                    unavailable += 1
                elif _is_shapeless(characters, index):
                    shapeless[address] += 1
        text = characters.get_text_bounded().translate(SOFT_HYPHENS)
    # In a font that does draw, a shapeless letter is a space with the wrong Unicode value.
    inkless = unavailable + sum(shapeless[font] for font in shapeless.keys() - fonts_with_ink)
    agreed = [turn for turn, votes in turns.items() if votes >= AGREEMENT * turns.total()]
    return TextLayer(
        text,
        inked=turns.total() * even.step,
        rotation=agreed[0] if agreed else None,
        inkless=inkless >= (MIN_INKLESS if turns else 1),
    )


def _rare_characters(characters: pdfium.PdfTextPage) -> list[int]:
    """Where different letters beyond ASCII occur: one foreign name may be all that is missing."""
    text = characters.get_text_range()
    letters = sorted(letter for letter in set(text) if letter.isalnum() and not letter.isascii())
    return [
        pdfium_c.FPDFText_GetCharIndexFromTextIndex(characters, text.index(letter))
        for letter in letters[:: len(letters) // RARE_SAMPLE + 1]
    ]


def _patch(
    page: pdfium.PdfPage, characters: pdfium.PdfTextPage, index: int, pixels: np.ndarray
) -> np.ndarray | None:
    """The pixels of a letter, digit or unknown character that is meant to be seen."""
    code = pdfium_c.FPDFText_GetUnicode(characters, index)
    unmapped = pdfium_c.FPDFText_HasUnicodeMapError(characters, index) == 1
    if code > sys.maxunicode or not (unmapped or chr(code).isalnum()):
        return None
    owner = pdfium_c.FPDFText_GetTextObject(characters, index)
    if not owner or pdfium_c.FPDFTextObj_GetTextRenderMode(owner) in UNPAINTED:
        return None
    height, width = pixels.shape[:2]
    left, bottom, right, top = characters.get_charbox(index, loose=True)
    x, y, corners = ctypes.c_int(), ctypes.c_int(), []
    for point in ((left, top), (right, bottom)):
        pdfium_c.FPDF_PageToDevice(page, 0, 0, width, height, 0, *point, x, y)
        corners.append((max(x.value, 0), max(y.value, 0)))
    (x0, x1), (y0, y1) = map(sorted, zip(*corners, strict=True))
    patch = pixels[y0:y1, x0:x1]
    return patch if min(patch.shape[:2]) > 1 else None


def _is_white(characters: pdfium.PdfTextPage, index: int) -> bool:
    *colour, alpha = channels = [ctypes.c_uint() for _ in "RGBA"]
    pdfium_c.FPDFText_GetFillColor(characters, index, *channels)
    return not alpha.value or min(channel.value for channel in colour) >= NEARLY_WHITE


def _is_shapeless(characters: pdfium.PdfTextPage, index: int) -> bool:
    left, bottom, right, top = characters.get_charbox(index)
    return bool(min(right - left, top - bottom) < SHAPELESS_POINTS)


def _upright_turn(page: pdfium.PdfPage, characters: pdfium.PdfTextPage, index: int) -> int:
    matrix = pdfium_c.FS_MATRIX()
    pdfium_c.FPDFText_GetMatrix(characters, index, matrix)
    sign = math.copysign(1, pdfium_c.FPDFText_GetFontSize(characters, index))
    anticlockwise = math.degrees(math.atan2(sign * matrix.b, sign * matrix.a))
    return (round(anticlockwise / 90) * 90 - page.get_rotation()) % 360
