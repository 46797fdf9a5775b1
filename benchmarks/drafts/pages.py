"""Pages of prose with a table, each with the answer that DeepSeek-OCR-2 might give for it."""

import io
import random
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pypdfium2
from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from tokenizers import Tokenizer

DISTINCT = 16
SHADE_STEP = 2
"""Each distinct page has its own shade of paper, by which its picture is matched to its answer."""
EMPHASIS = 0.095
"""The share of words that the answer sets in bold. No witness foresees it, and it brings the
tokens a step down to those of real answers."""
JITTER = 3
WIDTH, HEIGHT, MARGIN = 595, 842, 56
FONT, SIZE, LEADING = "Helvetica", 9, 12
PARAGRAPHS, ROWS, COLUMNS = 7, 5, 4
WORDS = 6000
SCAN_DPI = 200


@dataclass(frozen=True)
class Pages:
    document: bytes
    answers: list[str]

    def born_digital(self, count: int) -> bytes:
        return _repeated(self.document, count)

    def scans(self, count: int) -> bytes:
        with pypdfium2.PdfDocument(self.document) as pages:
            first, *rest = (page.render(SCAN_DPI / 72).to_pil().convert("RGB") for page in pages)
        out = io.BytesIO()
        first.save(out, "PDF", save_all=True, append_images=rest, resolution=SCAN_DPI, quality=90)
        return _repeated(out.getvalue(), count)


def page_of(image: Any) -> int:
    """Which of the distinct pages the model's input shows."""
    paper = statistics.median(image.global_view[16, 400:600:8, 0].tolist())
    return round((255 - paper) / SHADE_STEP) % DISTINCT


def _repeated(document: bytes, count: int) -> bytes:
    out = io.BytesIO()
    with pypdfium2.PdfDocument(document) as source, pypdfium2.PdfDocument.new() as pages:
        pages.import_pages(source, [index % DISTINCT for index in range(count)])
        pages.save(out)
    return out.getvalue()


class _Writer:
    """Draws blocks down a page, and returns what the model would write for each."""

    def __init__(self, canvas: Canvas, words: Sequence[str], seed: int) -> None:
        self._canvas, self._words, self._rng = canvas, words, random.Random(seed)
        self._top = MARGIN

    def page(self) -> Iterator[str]:
        for index in range(PARAGRAPHS):
            if index % 3 == 0:
                self._canvas.setFillColorRGB(0, 0, 0.6)  # Keeps all three channels.
                yield self._text("sub_title", self._phrase(4).title(), SIZE + 3, "## ")
                self._canvas.setFillGray(0)
            sentences = (self._phrase(self._rng.randint(9, 19)).capitalize() for _ in range(5))
            yield self._text("text", ". ".join(sentences) + ".", SIZE)
        yield self._table()

    def _phrase(self, length: int) -> str:
        ranks = (int(len(self._words) ** self._rng.random()) - 1 for _ in range(length))
        return " ".join(self._words[rank] for rank in ranks)

    def _block(self, label: str, width: float, height: float, content: str) -> str:
        box = (
            MARGIN / WIDTH,
            self._top / HEIGHT,
            (MARGIN + width) / WIDTH,
            (self._top + height) / HEIGHT,
        )
        corners = [round(999 * side) + self._rng.randint(-JITTER, JITTER) for side in box]
        self._top += height + 1.5 * LEADING
        return f"<|ref|>{label}<|/ref|><|det|>[{corners}]<|/det|>\n{content}"

    def _draw(self, left: float, row: float, text: str, size: int) -> None:
        self._canvas.setFont(FONT, size)
        self._canvas.drawString(left, HEIGHT - self._top - size - row * LEADING, text)

    def _text(self, label: str, text: str, size: int, prefix: str = "") -> str:
        lines = simpleSplit(text, FONT, size, WIDTH - 2 * MARGIN)
        for row, line in enumerate(lines):
            self._draw(MARGIN, row, line, size)
        width = max(stringWidth(line, FONT, size) for line in lines)
        marked = re.sub(
            r"\w+", lambda w: f"**{w[0]}**" if self._rng.random() < EMPHASIS else w[0], text
        )
        return self._block(label, width, len(lines) * LEADING, prefix + marked)

    def _table(self) -> str:
        pitch, html = (WIDTH - 2 * MARGIN) / COLUMNS, ""
        for row in range(ROWS):
            cells = [
                self._phrase(2),
                *(f"{self._rng.uniform(0, 999):.2f}" for _ in range(COLUMNS - 1)),
            ]
            for column, cell in enumerate(cells):
                self._draw(MARGIN + column * pitch, 1.5 * row, cell, SIZE)
            html += "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
        return self._block("table", COLUMNS * pitch, 1.5 * ROWS * LEADING, f"<table>{html}</table>")


def make_pages(tokenizer: Tokenizer) -> Pages:
    """The words are the vocabulary's own, with the common ones more often."""
    spelt = (tokenizer.id_to_token(token) for token in range(tokenizer.get_vocab_size()))
    words = [word[1:] for word in spelt if re.fullmatch("Ġ[a-z]{3,}", word or "")][:WORDS]
    out, answers = io.BytesIO(), []
    canvas = Canvas(out, (WIDTH, HEIGHT))
    for index in range(DISTINCT):
        canvas.setFillGray(1 - index * SHADE_STEP / 255)
        canvas.rect(0, 0, WIDTH, HEIGHT, stroke=0, fill=1)
        answers.append("\n\n".join(_Writer(canvas, words, index).page()))
        canvas.showPage()
    canvas.save()
    return Pages(out.getvalue(), answers)
