"""Adds text layers to a PDF. What the pages draw is copied byte for byte."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pikepdf import Array, Dictionary, Encryption, Name, Page, Pdf, StreamDecodeLevel

from ocrserve.render.pdf.font import InvisibleFont, advance
from ocrserve.render.pdf.layer import Layer

_INVISIBLE = 3
_NOTE_SIZE = 20


class Addition(NamedTuple):
    page: int
    """The index of a page to keep."""
    layer: Path
    """Its saved `Layer`; there is no such file if it needs none."""
    notice: str


def write_searchable(
    pdf: Pdf, additions: Sequence[Addition], destination: Path, password: str | None = None
) -> None:
    """Encrypted as `pdf` was, or else with `password` if there is one."""
    font = InvisibleFont(pdf)
    pages = list(pdf.pages)
    for index, layer, notice in additions:
        if layer.exists():
            _add_layer(pdf, pages[index], Layer.load(layer), font)
        if notice:
            _add_note(pdf, pages[index], notice)
    font.finish()
    if len(additions) < len(pages):
        _keep_only(pdf, {addition.page for addition in additions})
    fresh = Encryption(user=password, owner=password) if password else None
    pdf.save(
        destination,
        encryption=pdf.is_encrypted or fresh,
        compress_streams=False,
        stream_decode_level=None if pdf.is_encrypted or fresh else StreamDecodeLevel.none,
        fix_metadata_version=False,
    )


def _add_layer(pdf: Pdf, page: Page, layer: Layer, font: InvisibleFont) -> None:
    name = page.add_resource(font.reference, Name.Font, prefix="Ocr", replace_existing=False)
    lines = [f"q {' '.join(f'{value:.7f}' for value in layer.matrix)} cm BT {_INVISIBLE} Tr"]
    size = None
    for word in layer.words:
        if word.size != size:
            size = word.size
            lines.append(f"{name} {size:.4f} Tf")
        stretch = 100 * word.width / (advance(word.text) * size)
        # The layer's y points down, so each word is flipped back.
        place = f"1 0 0 -1 {word.x:.1f} {word.baseline:.1f} Tm"
        lines.append(f"{stretch:.1f} Tz {place} {font.encode(f'{word.text} ')} Tj")
    lines.append("ET Q\n")
    stream = pdf.make_stream(zlib.compress("\n".join(lines).encode()), Filter=Name.FlateDecode)
    # First, where the graphics state is known: a page's own content need not restore it.
    page.obj.Contents = Array([stream, *_listed(page, Name.Contents)])


def _add_note(pdf: Pdf, page: Page, notice: str) -> None:
    left, bottom, right, top = (float(value) for value in page.cropbox)
    x, y = min(left, right), max(bottom, top)
    note = Dictionary(
        Type=Name.Annot,
        Subtype=Name.Text,
        Rect=[x, y - _NOTE_SIZE, x + _NOTE_SIZE, y],
        T="OCR",
        Contents=notice,
        C=[1, 0.6, 0],
    )
    page.obj.Annots = Array([*_listed(page, Name.Annots), pdf.make_indirect(note)])


def _listed(page: Page, key: Name) -> list[object]:
    """A copy, since pages may share their arrays."""
    value = page.obj.get(key)
    return [] if value is None else list(value) if isinstance(value, Array) else [value]


def _keep_only(pdf: Pdf, kept: set[int]) -> None:
    for index in reversed(range(len(pdf.pages))):
        if index not in kept:
            page = pdf.pages[index].obj
            del pdf.pages[index]
            # Bookmarks and links still refer to the page, and would carry its content along.
            for key in set(page.keys()) - {"/Type"}:
                del page[key]
    if Name.PageLabels in pdf.Root:
        del pdf.Root[Name.PageLabels]
    pdf.remove_unreferenced_resources()
