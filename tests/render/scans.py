"""Generated scans whose every word has a known place, and what `pdftotext` finds in a PDF."""

import io
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageDraw, ImageFont

from ocrserve.document import Block, BlockType, Origin, Page, PageStatus, Word

SIZE = (900, 600)
HEADING = ["Quarterly Report"]
LEFT = ["It is a truth of all", "wide mammoth warehouses", "that little is kept in", "them."]
RIGHT = ["Meanwhile the second", "column carries on with", "its own 42 short lines."]
_WORD = re.compile(r'<word xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)">(.*?)</word>')


class Scan:
    """A heading over two columns: `blocks` as they would be read, `words` as they stand."""

    def __init__(self, paper="white", ink="black"):
        self.image = Image.new("RGB", SIZE, paper)
        self.words, self._witnessed = [], []
        boxes = [
            self._print(HEADING, (60, 40), 44, ink),
            self._print(LEFT, (60, 200), 26, ink),
            self._print(RIGHT, (520, 200), 26, ink),
        ]
        title, body = tuple(self._witnessed[:2]), tuple(self._witnessed[2:])
        self.blocks = (
            Block(BlockType.TITLE, HEADING[0], (boxes[0],), words=title),
            Block(BlockType.TEXT, " ".join(LEFT + RIGHT), tuple(boxes[1:]), words=body),
        )

    def _print(self, lines, corner, size, ink):
        draw, font = ImageDraw.Draw(self.image), ImageFont.load_default(size)
        boxes = []
        for row, line in enumerate(lines):
            x, y = corner[0], corner[1] + row * size * 1.3
            for word in line.split():
                draw.text((x, y), word, ink, font)
                boxes.append(np.divide(draw.textbbox((x, y), word, font), SIZE * 2))
                self.words.append((word, boxes[-1]))
                # A witness gives every word the height of its line.
                box = (
                    boxes[-1][0],
                    (y + size / 8) / SIZE[1],
                    boxes[-1][2],
                    (y + size * 1.2) / SIZE[1],
                )
                self._witnessed.append(Word(word, tuple(map(float, box))))
                x += font.getlength(f"{word}  ")
        return (*np.min(boxes, axis=0)[:2].tolist(), *np.max(boxes, axis=0)[2:].tolist())


SCAN = Scan()
WORDS = [word for word, _ in SCAN.words]
READ = Page(1, PageStatus.OK, blocks=SCAN.blocks)
VERIFIED = replace(READ, verified_by=Origin.LINE_READER)


def saying(text, number=1, box=(0.05, 0.05, 0.95, 0.2)):
    return Page(number, PageStatus.OK, blocks=(Block(BlockType.TEXT, text, (box,)),))


def write_text(pdf, page, text, x, y, size=40, mode=0):
    font = pikepdf.Dictionary(
        Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica
    )
    name = page.add_resource(font, pikepdf.Name.Font)
    shown = f"BT {name} {size} Tf {mode} Tr {x} {y} Td ({text}) Tj ET"
    page.contents_add(pdf.make_stream(shown.encode()))


def pdf_of(*images):
    """At 72 dpi, so a pixel is a point."""
    file = io.BytesIO()
    images[0].save(file, "PDF", save_all=True, append_images=images[1:])
    return pikepdf.open(file)


def pdftotext(path, *options):
    if shutil.which("pdftotext") is None:
        pytest.skip("pdftotext is not installed; it is in poppler-utils")
    command = ["pdftotext", "-enc", "UTF-8", *options, path, "-"]
    result = subprocess.run(command, capture_output=True, check=True, encoding="utf-8")
    assert result.stderr == ""
    return result.stdout


def found_words(path, turn=0):
    """Each word with its box as fractions of the shown page, once that is turned clockwise."""
    with pikepdf.open(path) as pdf:
        page = pdf.pages[0]
        page.Rotate = (int(page.get("/Rotate", 0)) + turn) % 360
        page.MediaBox = page.cropbox
        pdf.save(turned := path.with_stem("turned"))
    size = pdfium.PdfDocument(turned)[0].get_size()
    found = _WORD.findall(pdftotext(turned, "-bbox", "-l", "1"))
    return [(unescape(word), np.divide(list(map(float, box)), size * 2)) for *box, word in found]


def shown(path, scale=1.0, password=None):
    document = pdfium.PdfDocument(path, password)
    document.init_forms()
    return [np.array(page.render(scale).to_pil().convert("RGB")) for page in document]
