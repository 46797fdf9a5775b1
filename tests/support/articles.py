"""Full pages, each with about 450 words, a table and a photograph, and the right answer to each."""

import io
import random
from functools import cache

import numpy as np
import pikepdf
from PIL import Image

from tests.support.documents import A4, number_on, numbered_page, pdf, text_page
from tests.support.fake_engine import block

WIDTH, HEIGHT = A4
LEFT, RIGHT, SIZE, LEADING = 60, 535, 10, 14
PARAGRAPH_TOPS, LINES, WORDS_IN_LINE = (710, 598, 486, 374), 7, 15
TABLE_TOP, COLUMN_WIDTH = 262, 110
PHOTOGRAPH = (LEFT, 30, RIGHT - LEFT, 170)
"""Left, bottom, width and height, in points."""
WORDS = (
    "the of and to in that for with as on by from river survey water sample level season north "
    "field result table rate flow bank soil rain data model study site depth year mean shows"
)


def _paragraphs(number):
    choose = random.Random(number).choices
    return [
        [" ".join(choose(WORDS.split(), k=WORDS_IN_LINE)) for _ in range(LINES)]
        for _ in PARAGRAPH_TOPS
    ]


def _rows(number):
    figure = random.Random(number).randrange
    body = [
        [site, *(str(figure(100, 999)) for _ in range(3))] for site in ("Upper", "Mid", "Lower")
    ]
    return [["Site", "Depth", "Flow", "Rain"], *body]


def _content(number):
    parts = [numbered_page(number)]
    parts += map(text_page, _paragraphs(number), [SIZE] * LINES, PARAGRAPH_TOPS)
    for row, cells in enumerate(_rows(number)):
        for column, cell in enumerate(cells):
            x, y = LEFT + column * COLUMN_WIDTH, TABLE_TOP - row * LEADING
            parts.append(f"BT /F1 {SIZE} Tf {x} {y} Td ({cell}) Tj ET")
    left, bottom, width, height = PHOTOGRAPH
    return "\n".join([*parts, f"q {width} 0 0 {height} {left} {bottom} cm /Photo Do Q"])


@cache
def _photograph():
    """Soft shapes and grain, which compress about as a photograph does."""
    noise = np.random.default_rng(0)
    shapes = Image.fromarray(noise.integers(30, 226, (12, 32, 3), np.uint8))
    pixels = np.asarray(shapes.resize((1400, 500), Image.Resampling.BICUBIC))
    grainy = (pixels + noise.normal(0, 20, (500, 1400, 1))).clip(0, 255).astype(np.uint8)
    out = io.BytesIO()
    Image.fromarray(grainy).save(out, "JPEG", quality=90)
    return out.getvalue()


def articles_pdf(numbers):
    out = io.BytesIO()
    with pikepdf.open(io.BytesIO(pdf([_content(number) for number in numbers]))) as document:
        name = pikepdf.Name
        photograph = document.make_stream(
            _photograph(),
            Subtype=name.Image,
            Width=1400,
            Height=500,
            ColorSpace=name.DeviceRGB,
            BitsPerComponent=8,
            Filter=name.DCTDecode,
        )
        for page in document.pages:
            page.Resources.XObject = pikepdf.Dictionary(Photo=photograph)
        document.save(out)
    return out.getvalue()


def _box(top, bottom):
    edges = (LEFT / WIDTH, 1 - top / HEIGHT, RIGHT / WIDTH, 1 - bottom / HEIGHT)
    return [round(edge * 999) for edge in edges]


def read_article(generation):
    """An answer for the fake engine."""
    number = number_on(generation.image)
    blocks = [block(f"This is page {number}", box=_box(758, 734))]
    for lines, top in zip(_paragraphs(number), PARAGRAPH_TOPS, strict=True):
        blocks.append(block(" ".join(lines), box=_box(top + SIZE, top - (LINES - 0.7) * LEADING)))
    rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in _rows(number))
    table_box = _box(TABLE_TOP + SIZE, TABLE_TOP - 3.3 * LEADING)
    _, bottom, _, height = PHOTOGRAPH
    figure = block("", "image", _box(bottom + height, bottom))
    return "".join([*blocks, block(f"<table>{rows}</table>", "table", table_box), figure])
