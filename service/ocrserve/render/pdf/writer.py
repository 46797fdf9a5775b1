"""Adds text layers to a PDF. What the pages draw stays as it is."""

import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pikepdf import (
    Array,
    Dictionary,
    Encryption,
    Name,
    Object,
    Page,
    Pdf,
    PdfError,
    Stream,
    StreamDecodeLevel,
)

from ocrserve.render.pdf.font import InvisibleFont, advance
from ocrserve.render.pdf.layer import Layer, Placed
from ocrserve.render.pdf.selection import keep_only, listed

_INVISIBLE = 3
_NOTE_SIZE = 20
_READ_AS_A_SPACE = b"/Span <</ActualText ( )>> BDC\n", b"\nEMC\n"
"""Around a page's content, this leaves its look alone and tells extractors to skip its text."""


class Addition(NamedTuple):
    page: int
    """The index of a page to keep."""
    layer: Path
    """Its saved `Layer`; there is no such file if it needs none."""
    notice: str


class _Output(io.FileIO):
    """Keeps a failure to write for later, since qpdf aborts the process if one is raised at it."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self.failure else super().write(data)
        except OSError as error:
            self.failure = error
            return len(data)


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
        keep_only(pdf, pages, [pages[addition.page] for addition in additions])
    encryption = pdf.is_encrypted or (
        Encryption(user=password, owner=password) if password else None
    )
    with _Output(destination, "w") as output, io.BufferedWriter(output) as file:
        pdf.save(
            file,
            encryption=encryption,
            deterministic_id=not encryption,
            compress_streams=False,
            stream_decode_level=None if encryption else StreamDecodeLevel.none,
            fix_metadata_version=False,
        )
    if output.failure:
        raise output.failure


def _add_layer(pdf: Pdf, page: Page, layer: Layer, font: InvisibleFont) -> None:
    name = _font_name(page, font)
    text = "\n".join(line for each in layer.passages for line in _operators(each, name, font))
    ours = pdf.make_stream(zlib.compress(f"{text}\n".encode()), Filter=Name.FlateDecode)
    own = listed(page.obj, "/Contents")
    if layer.supersedes:
        opening, closing = map(pdf.make_stream, _READ_AS_A_SPACE)
        own = [opening, *(_without_actual_text(pdf, stream) for stream in own), closing]
    # First, where the graphics state is known: a page's own content need not restore it.
    page.obj.Contents = Array([ours, *own])


def _without_actual_text(pdf: Pdf, stream: Object) -> Object:
    """Poppler ends our mark at the first one inside it, such as a ligature's."""
    with suppress(PdfError):
        if isinstance(stream, Stream) and b"/ActualText" in (content := stream.read_bytes()):
            renamed = zlib.compress(content.replace(b"/ActualText", b"/FormerText"))
            return pdf.make_stream(renamed, Filter=Name.FlateDecode)
    return stream


def _font_name(page: Page, font: InvisibleFont) -> Name:
    """The same each time. Pages may share their fonts, and may have one from an earlier run."""
    fonts = page.resources.get("/Font") or Dictionary()
    names = (Name(f"/Ocr{number}") for number in count())
    name = next(n for n in names if n not in fonts or fonts[n].objgen == font.reference.objgen)
    return page.add_resource(font.reference, Name.Font, name)


def _operators(passage: Placed, name: Name, font: InvisibleFont) -> Iterator[str]:
    yield f"q {' '.join(f'{value:.4f}' for value in passage.matrix)} cm BT {_INVISIBLE} Tr"
    size = None
    for run in passage.runs:
        if run.size != size:
            size = run.size
            yield f"{name} {size:.4f} Tf"
        stretch = 100 * run.width / (advance(run.text) * size)
        # The layer's y points down, so each word is flipped back.
        place = f"1 0 0 -1 {run.x:.2f} {run.baseline:.2f} Tm"
        yield f"{stretch:.1f} Tz {place} {font.encode(run.text + ' ' * run.spaced)} Tj"
    yield "ET Q"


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
    page.obj.Annots = Array([*listed(page.obj, "/Annots"), pdf.make_indirect(note)])
