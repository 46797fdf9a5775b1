"""Which of a PDF's characters a reader can see.

Text can be hidden by its colour, a clip, a layer that is off, or anything painted over it. Rather
than model each, PDFium paints a small mask of the text, with each object in a colour of its own.
"""

import ctypes
import math
import re

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ocrserve.ingest.glyphs import DIAGONAL, Glyphs
from ocrserve.ingest.ink import CLEAR_CONTRAST, FAINT_CONTRAST
from ocrserve.ingest.pdf_objects import Objects, by_address, without_highlights

MASK_EM, CLOSE_EM = 12, 36
"""The size in pixels at which the page's small print is painted, at first and for a closer look."""
HAIRLINE = 2
MAX_MASK_PIXELS = 16_000_000
SAMPLES = 8
"""Across and down each glyph."""
UNBLENDED = (
    pdfium_c.FPDF_RENDER_NO_SMOOTHTEXT
    | pdfium_c.FPDF_RENDER_NO_SMOOTHPATH
    | pdfium_c.FPDF_RENDER_NO_SMOOTHIMAGE
)
RGB_BITS = 0xFFFFFF
SCATTER = 0x9E3779
"""An odd multiplier: numbers become distinct colours that a page is unlikely to use."""


def on_page(glyphs: Glyphs, size: tuple[int, int]) -> np.ndarray:
    centres = (glyphs.cell[:, :2] + glyphs.cell[:, 2:]) / 2
    return ((centres > 0) & (centres < size)).all(axis=1) & (glyphs.colour[:, 3] > 0)


def inked(glyphs: Glyphs, pixels: np.ndarray) -> np.ndarray:
    """Whether the grey picture has any ink where each glyph should be: quick, but credulous."""
    spread = np.ptp(_sample(pixels, glyphs.outline, margin=1), axis=(1, 2)).astype(int)
    for index in np.flatnonzero(spread < FAINT_CONTRAST):  # Thin strokes fall between samples.
        if (patch := _patch(pixels, glyphs.outline[index])).size:
            spread[index] = np.ptp(patch)
    return spread >= FAINT_CONTRAST / 2


def visible(
    page: pdfium.PdfPage,
    objects: Objects,
    glyphs: Glyphs,
    candidates: np.ndarray,
    size: tuple[int, int],
) -> np.ndarray:
    """The candidates that show in a picture of this size. The page cannot be drawn afterwards."""
    shown = candidates.copy()
    # A watermark is left out of the mask, so that it does not hide the text under it.
    tested = shown & (glyphs.turn != DIAGONAL)
    if tested.any():
        shown[tested] = _shows(page, objects, glyphs[tested], size)
    # An underline hides an underscore, as in a link, but not the word that has it.
    for start, end in (
        found.span() for found in re.finditer(b"\1+", (glyphs.text == "_").tobytes())
    ):
        shown[start:end] |= candidates[start:end] & shown[max(start - 1, 0) : end + 1].any()
    return shown


def _shows(
    page: pdfium.PdfPage, objects: Objects, glyphs: Glyphs, size: tuple[int, int]
) -> np.ndarray:
    owners, which = np.unique(glyphs.owner, return_inverse=True)
    colours = np.arange(1, len(owners) + 1) * SCATTER & RGB_BITS
    _recolour(objects, dict(zip(owners.tolist(), colours.tolist(), strict=True)))
    mask, outline = _paint(page, glyphs, size, MASK_EM)
    whole, clear, traces = _look(glyphs, colours[which], mask, outline)
    # At that size a hairline may get no pixel, and its glyph then looks covered.
    solid = (outline[:, 2:] - outline[:, :2]).min(axis=1) >= HAIRLINE
    surely_hidden = np.isin(which, which[solid]) & ~np.isin(which, which[traces])
    if (doubtful := ~whole & ~surely_hidden).any():
        close = glyphs[doubtful]
        painted = _paint(page, close, size, CLOSE_EM)
        whole[doubtful], clear[doubtful], _ = _look(close, colours[which[doubtful]], *painted)
    return whole & clear


def _look(
    glyphs: Glyphs, colours: np.ndarray, mask: np.ndarray, outline: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each glyph is whole in the mask, stands out from its ground, and shows at all."""
    samples = _sample(mask, outline, margin=0.5) & RGB_BITS
    own = samples == colours[:, None, None]
    traces = own.any(axis=(1, 2))
    extent = outline[:, 2:] - outline[:, :2]
    whole = _is_whole(own, extent)
    # Thin strokes can fall between the samples, so the glyphs that fail get a look at every pixel.
    for index in np.flatnonzero(~whole):
        found = _patch(mask, outline[index]) & RGB_BITS == colours[index]
        if found.any():
            whole[index], traces[index] = _is_whole(found[None], extent[index])[0], True
    # A glyph that is about a pixel thin may have none: its object speaks for it.
    whole |= (extent.min(axis=1) < HAIRLINE) & np.isin(colours, colours[whole])
    return whole, _stands_out(glyphs, samples, own), traces


def _is_whole(own: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """A bar over most of a glyph leaves a sliver, which spans little of the glyph's box."""
    columns, rows = (np.asarray(own.any(axis=axis)) for axis in (1, 2))
    spans = np.stack([_span(columns), _span(rows)], axis=1) * (extent + 1)
    return rows.any(axis=1) & (spans >= extent / 2 - 1).all(axis=1)


def _span(flags: np.ndarray) -> np.ndarray:
    """The share of each row from its first true value to its last."""
    return 1 - (flags.argmax(axis=1) + flags[:, ::-1].argmax(axis=1)) / flags.shape[1]


def _stands_out(glyphs: Glyphs, samples: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Whether the glyph's real colour differs from most of the ground around its strokes."""
    difference = np.zeros(samples.shape, np.int16)
    for channel, shift in enumerate((16, 8, 0)):
        real = glyphs.colour[:, channel, None, None].astype(np.int16)
        np.maximum(
            difference, abs((samples >> shift & 255).astype(np.int16) - real), out=difference
        )
    least = FAINT_CONTRAST * 255 / glyphs.colour[:, 3, None, None]
    return 2 * ((difference < least) & ~own).sum(axis=(1, 2)) <= (~own).sum(axis=(1, 2))


def _patch(pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top, right, bottom = (max(round(edge), 1) for edge in box.tolist())
    return pixels[top - 1 : bottom + 1, left - 1 : right + 1]


def _sample(pixels: np.ndarray, boxes: np.ndarray, margin: float) -> np.ndarray:
    """A grid of colours from each box, grown by a margin, as glyphs are rounded to pixels."""
    steps = np.linspace(0, 1, SAMPLES)
    columns, rows = (
        np.clip(start - margin + steps * (end - start + 2 * margin), 0, length - 1).astype(np.int32)
        for start, end, length in (
            (boxes[:, 0:1], boxes[:, 2:3], pixels.shape[1]),
            (boxes[:, 1:2], boxes[:, 3:4], pixels.shape[0]),
        )
    )
    return pixels.take(rows[:, :, None] * pixels.shape[1] + columns[:, None, :])


def _paint(
    page: pdfium.PdfPage, glyphs: Glyphs, size: tuple[int, int], em: int
) -> tuple[np.ndarray, np.ndarray]:
    """The part of the page that has text, a number for each pixel; and the glyphs' boxes in it."""
    start = np.maximum(glyphs.outline[:, :2].min(axis=0), 0)
    end = np.minimum(glyphs.outline[:, 2:].max(axis=0), size)
    wanted = em / max(np.percentile(glyphs.em, 10), 1)
    scale = min(wanted, math.sqrt(MAX_MASK_PIXELS / np.prod(end - start + 1)))
    whole = np.ceil(np.multiply(size, scale)).astype(int)
    corner = np.floor(start * whole / size).astype(int) - 1
    width, height = (np.ceil(end * whole / size).astype(int) + 1 - corner).tolist()
    bitmap = pdfium.PdfBitmap.new_native(width, height, pdfium_c.FPDFBitmap_BGRx)
    mask = bitmap.to_numpy().view("<u4")[..., 0]
    mask.fill(0xFFFFFFFF)
    with without_highlights(page):
        place = (*(-corner).tolist(), *whole.tolist())
        pdfium_c.FPDF_RenderPageBitmap(bitmap, page, *place, 0, UNBLENDED | pdfium_c.FPDF_ANNOT)
    bitmap.close()
    return mask, glyphs.outline * np.tile(whole / size, 2) - np.tile(corner, 2)


def _recolour(objects: Objects, colours: dict[int, int]) -> None:
    """Other text is switched off, as PDFium lists only one copy of what is printed twice."""
    for item in objects[pdfium_c.FPDF_PAGEOBJ_TEXT]:
        if item in colours:
            channels = (*colours[item].to_bytes(3), 255)
            by_address("FPDFPageObj_SetFillColor")(item, *channels)
            by_address("FPDFPageObj_SetStrokeColor")(item, *channels)
        else:
            by_address("FPDFPageObj_SetIsActive")(item, False)
    paths = objects[pdfium_c.FPDF_PAGEOBJ_PATH]
    for item in filter(_is_tint, filter(by_address("FPDFPageObj_HasTransparency"), paths)):
        by_address("FPDFPageObj_SetIsActive")(item, False)


def _is_tint(path: int) -> bool:
    """A pale translucent shape would change the colours of the mask, but hides nothing."""
    *colour, alpha = channels = [ctypes.c_uint() for _ in "RGBA"]
    by_address("FPDFPageObj_GetFillColor")(path, *map(ctypes.addressof, channels))
    levels = [channel.value for channel in colour]
    is_marker = max(levels) - min(levels) > CLEAR_CONTRAST and sum(levels) > 3 * 128
    return alpha.value <= 128 or is_marker
