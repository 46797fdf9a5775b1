"""The characters of a PDF page as parallel arrays, in the pixels of its picture."""

import ctypes
import sys
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import repeat
from typing import Any
from unicodedata import category

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ocrserve.ingest.geometry import moved_boxes
from ocrserve.ingest.pdf_objects import address, by_address

ASCENT, DESCENT = 0.8, 0.2
"""Of an em: the usual extent of a line above and below its baseline."""
MAX_SLANT = 5
"""In degrees. Text that is further from a quarter turn is diagonal."""
MAX_SHADOW = 0.1
"""In ems: half the width of the narrowest letter."""
DIAGONAL = -1
UNKNOWN = "\ufffd"
HYPHENS = {0x02: "-", 0xAD: "-", 0xFFFE: "-"}
"""PDFium's marks for a hyphen that ends a line, and a soft hyphen that was printed."""
LEADING_SURROGATES = np.arange(0xD800, 0xDC00)
UNPAINTED = (pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium_c.FPDF_TEXTRENDERMODE_CLIP)


@dataclass(frozen=True)
class Font:
    key: tuple[str, int]
    """Its name and its program's length, which outlast the opening of the document."""
    embedded: bool
    bold: bool


@dataclass(frozen=True)
class Glyphs:
    """All but the spaces, in PDFium's order. Boxes are rows of left, top, right, bottom."""

    text: np.ndarray
    order: np.ndarray
    """Its place in PDFium's text, where the spaces count too."""
    spaced: np.ndarray
    """It follows a space that the PDF prints, and not just one that PDFium infers."""
    outline: np.ndarray
    """The box of its ink."""
    cell: np.ndarray
    """The box of its advance."""
    origin: np.ndarray
    """The start of its baseline, as a box without extent."""
    em: np.ndarray
    turn: np.ndarray
    """The clockwise turn of the page that makes it upright, or DIAGONAL, as for a watermark."""
    colour: np.ndarray
    """Red, green, blue and opacity."""
    owner: np.ndarray
    """The address of its text object, valid while the page is open."""
    font: np.ndarray
    font_address: np.ndarray
    outlined: np.ndarray
    """Filled and stroked, which is how a font without a bold face is made bold."""

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, chosen: Any) -> "Glyphs":
        # NumPy would search flags again for each array, and is slow to index rows.
        indices = np.arange(len(self))[chosen]
        return Glyphs(*(getattr(self, each.name).take(indices, axis=0) for each in fields(self)))

    def by_font(self) -> list[np.ndarray]:
        """The indices of each font's glyphs, by first use, as addresses vary between runs."""
        fonts = dict.fromkeys(self.font_address.tolist())
        return [np.flatnonzero(self.font_address == each) for each in fonts]

    def moved(self, matrix: np.ndarray) -> "Glyphs":
        """Under a 2 by 3 matrix that turns, shifts and scales evenly."""
        outline, cell, origin = (
            moved_boxes(b, matrix) for b in (self.outline, self.cell, self.origin)
        )
        em = self.em * np.hypot(*matrix[0, :2])
        return replace(self, outline=outline, cell=cell, origin=origin, em=em)


def _results(name: str, *arguments: Iterable[int]) -> np.ndarray:
    return np.fromiter(map(by_address(name), *arguments), np.int64)


def _outputs(
    name: str, kind: type, width: int, *arguments: Any, struct: bool = False
) -> np.ndarray:
    """A row of `width` numbers from each call, which takes a pointer to each, or to a struct."""
    table: np.ndarray = np.zeros((len(arguments[-1]), width), kind)
    start, end = table.ctypes.data, table.ctypes.data + table.nbytes
    columns = range(1 if struct else width)
    _results(
        name,
        *arguments,
        *(range(start + c * table.itemsize, end, width * table.itemsize) for c in columns),
    )
    return table


def to_pixels(page: pdfium.PdfPage, size: tuple[int, int]) -> np.ndarray:
    """The 2 by 3 matrix from the page's own coordinates to a picture of it."""
    x, y, corners = ctypes.c_double(), ctypes.c_double(), []
    pixels = [(0, 0), (size[0], 0), (0, size[1])]
    for corner in pixels:
        pdfium_c.FPDF_DeviceToPage(page, 0, 0, *size, 0, *corner, x, y)
        corners.append((x.value, y.value, 1))
    return np.linalg.lstsq(np.array(corners), np.array(pixels, float), rcond=None)[0].T


def read_glyphs(characters: pdfium.PdfTextPage, matrix: np.ndarray) -> Glyphs:
    """Those that the page paints, wherever they lie and whatever covers them."""
    handle = repeat(address(characters.raw))
    everything = range(characters.count_chars())
    unmapped = _results("FPDFText_HasUnicodeMapError", handle, everything) == 1
    codes = np.where(unmapped, 0, _results("FPDFText_GetUnicode", handle, everything))
    distinct, kinds = np.unique(codes, return_inverse=True)
    names = np.array(list(map(_character, distinct.tolist())), object)
    order = np.flatnonzero((names != " ")[kinds])
    owner = _results("FPDFText_GetTextObject", handle, order.tolist())
    # What is the same for a whole text object is asked of its first character.
    owners, first, which = np.unique(owner, return_index=True, return_inverse=True)
    firsts = order[first].tolist()
    mode = _results("FPDFTextObj_GetTextRenderMode", owners.tolist())[which]
    painted = (owner != 0) & ~np.isin(mode, UNPAINTED)
    order, owner, which, mode = order[painted], owner[painted], which[painted], mode[painted]
    indices = order.tolist()

    text = names[kinds[order]]
    spaced = np.diff(order, prepend=-1) > 1
    spaced[spaced] = _results("FPDFText_IsGenerated", handle, (order[spaced] - 1).tolist()) == 0
    outline = _outputs("FPDFText_GetCharBox", np.float64, 4, handle, indices)[:, [0, 2, 1, 3]]
    cell = _outputs("FPDFText_GetLooseCharBox", np.float32, 4, handle, indices, struct=True)
    origin = np.tile(_outputs("FPDFText_GetCharOrigin", np.float64, 2, handle, indices), 2)
    size = _outputs("FPDFTextObj_GetFontSize", np.float32, 1, owners.tolist())
    axes = _outputs("FPDFText_GetMatrix", np.float32, 6, handle, firsts, struct=True) * size
    along, up = axes[:, :2] @ matrix[:, :2].T, axes[:, 2:4] @ matrix[:, :2].T
    angle = np.degrees(np.arctan2(-along[:, 1], along[:, 0]))
    turn = np.round(angle / 90) * 90
    addresses = _results("FPDFTextObj_GetFont", owners.tolist()).tolist()
    fonts = {each: _font(each) for each in set(addresses)}
    outline = moved_boxes(outline, matrix)
    font_address = np.array(addresses, np.int64)[which]
    glyphs = Glyphs(
        text=text,
        order=order,
        spaced=spaced,
        outline=outline,
        cell=moved_boxes(cell.astype(float), matrix),
        origin=moved_boxes(origin, matrix),
        em=_true_ems(np.hypot(*up.T)[which], outline, font_address, fonts),
        turn=np.where(abs(angle - turn) <= MAX_SLANT, turn % 360, DIAGONAL).astype(int)[which],
        colour=_outputs("FPDFText_GetFillColor", np.uint32, 4, handle, firsts).astype(int)[which],
        owner=owner,
        font=np.array([fonts[each] for each in addresses], object)[which],
        font_address=font_address,
        outlined=mode == pdfium_c.FPDF_TEXTRENDERMODE_FILL_STROKE,
    )
    return _without(glyphs, _echoes(glyphs, codes[order]) | _shadows(glyphs))


def _without(glyphs: Glyphs, copies: np.ndarray) -> Glyphs:
    """A space before one of the copies goes to the glyph that follows it."""
    if not copies.any():
        return glyphs
    spaced = glyphs.spaced | np.r_[False, (glyphs.spaced & copies)[:-1]]
    return replace(glyphs, order=glyphs.order - copies.cumsum(), spaced=spaced)[~copies]


def _shadows(glyphs: Glyphs) -> np.ndarray:
    """Browsers can paint each letter by itself, and then again over it, for a shadow or bold."""
    covered = np.zeros(len(glyphs), bool)
    text, owner, origin = glyphs.text, glyphs.owner, glyphs.origin[:, :2]
    for step in range(1, len("ffi") + 1):  # A ligature's letters are painted as one.
        shifts = abs(origin[step:] - origin[:-step]).max(axis=1, initial=0) / glyphs.em[step:]
        again = (text[step:] == text[:-step]) & (owner[step:] != owner[:-step])
        covered[:-step] |= again & (shifts < MAX_SHADOW)
    return covered


def _echoes(glyphs: Glyphs, codes: np.ndarray) -> np.ndarray:
    """Word gives a formula's italic letter as that letter twice, which are two surrogate pairs."""
    pairs = np.flatnonzero(np.isin(codes[:-1], LEADING_SURROGATES))
    first, second = pairs[:-1], pairs[1:]
    same = (codes[first] == codes[second]) & (codes[first + 1] == codes[second + 1])
    echoes = second[same & (glyphs.origin[first] == glyphs.origin[second]).all(axis=1)]
    return np.isin(np.arange(len(glyphs)), [echoes, echoes + 1])


def _character(code: int) -> str:
    text = HYPHENS.get(code) or (chr(code) if 0 < code <= sys.maxunicode else UNKNOWN)
    if text.isspace():
        return " " if text in "\t\r\n" or category(text) != "Cc" else UNKNOWN
    return text


def _true_ems(
    stated: np.ndarray, outline: np.ndarray, font: np.ndarray, fonts: dict[int, Font]
) -> np.ndarray:
    """A Type 3 font chooses its own units, so its stated size may be far from its glyphs'."""
    extents = (outline[:, 2:] - outline[:, :2]).max(axis=1) / np.maximum(stated, 1e-9)
    for each in np.unique(font[extents > 2]):
        # It has no program. TeX's font of large brackets has one, and keeps its size.
        has_program = fonts[each].key[1] > 0
        if not has_program and (largest := np.percentile(extents[font == each], 90)) > 2:
            stated[font == each] *= largest
    return stated


def _font(handle: int) -> Font:
    buffer, length = ctypes.create_string_buffer(256), ctypes.c_size_t()
    by_address("FPDFFont_GetBaseFontName")(handle, ctypes.addressof(buffer), len(buffer))
    by_address("FPDFFont_GetFontData")(handle, None, 0, ctypes.addressof(length))
    name = buffer.value.decode(errors="replace")
    # The weight is PDFium's guess from the stems, which many writers state at random.
    bold = any(mark in name.lower() for mark in ("bold", "black", "heavy", "demi", "bx", "-medi"))
    embedded = by_address("FPDFFont_GetIsEmbedded")(handle) == 1
    return Font((name, length.value), embedded, bold)
