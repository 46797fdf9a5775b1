from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from ocrserve.ingest.blank import is_blank
from ocrserve.ingest.ink import Ink, Shapes
from tests.ingest import sheets
from tests.ingest.helpers import raster

WIDTH, HEIGHT = sheets.A4


def white():
    return Image.new("L", sheets.A4, 255)


def tinted(colour):
    return Image.new("RGB", sheets.A4, colour)


def grainy(shade, sigma):
    pixels = np.random.default_rng(0).normal(shade, sigma, (HEIGHT, WIDTH))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@cache
def show_through(strength, blur):
    back = ImageOps.mirror(sheets.prose(lines=12)).filter(ImageFilter.GaussianBlur(blur))
    return Image.blend(white(), back, strength)


def drawn(shape, *boxes, fill=0, **options):
    page = white()
    for box in boxes:
        getattr(ImageDraw.Draw(page), shape)(box, fill=fill, **options)
    return page


def ragged_border():
    page = np.full((HEIGHT, WIDTH), 255, np.uint8)
    depth = 30 + np.random.default_rng(0).integers(0, 14, HEIGHT // 6 + 1).repeat(6)[:HEIGHT]
    page[np.arange(WIDTH) < depth[:, None]] = 0
    return Image.fromarray(page)


PAPERS = {
    "white": white,
    "cream": lambda: tinted((238, 226, 190)),
    "blue": lambda: tinted((130, 170, 220)),
    "grainy": lambda: grainy(225, 10),
    "fine specks": lambda: sheets.speckled(white(), 3000),
    "dense specks": lambda: sheets.speckled(white(), 40_000),
    "dust": lambda: sheets.speckled(white(), 400, radius=3),
    "a little dust": lambda: sheets.speckled(white(), 8, radius=4),
    "dust and a fibre": lambda: sheets.speckled(drawn("line", (400, 400, 409, 404)), 6, radius=1),
    "show-through": lambda: show_through(0.08, 1),
    "sharp show-through": lambda: show_through(0.14, 0),
    "strong show-through": lambda: show_through(0.25, 0.8),
    "black frame": lambda: drawn("rectangle", (0, 0, WIDTH, HEIGHT), fill=255, outline=0, width=25),
    "small sheet": lambda: drawn("rectangle", (1000, 0, WIDTH, HEIGHT), (0, 1500, WIDTH, HEIGHT)),
    "sheet's edge": lambda: drawn("line", [(14, 9), (20, 1745), (1225, 1740)], fill=70, width=3),
    "ragged border": ragged_border,
    "streak and fold": lambda: drawn("line", (300, 0, 300, HEIGHT), (0, 580, WIDTH, 590), width=2),
    "punched holes": lambda: drawn("ellipse", (55, 620, 91, 656), (55, 1090, 91, 1126)),
    "photographed": lambda: sheets.photographed(white(), seed=4),
}


def blank(page):
    return is_blank(pixels := np.asarray(page), Ink(pixels))


@pytest.mark.parametrize("paper", PAPERS)
def test_paper_is_blank_until_one_small_word_is_on_it(paper):
    page = PAPERS[paper]()
    assert blank(page)
    word = sheets.word("Notes", height=15, size=page.size).convert(page.mode)
    assert not blank(ImageChops.multiply(page, word))


def coloured_word(ink, paper):
    return ImageOps.colorize(sheets.word(), ink, paper)


INKED = {
    "a page number": lambda: sheets.word("7", 16, at=(610, 1690)),
    "a page number on a dirty scan": lambda: sheets.speckled(sheets.word("7", 16), 6, radius=1),
    "the digit one": lambda: sheets.word("1", 16),
    "a page number among dust": lambda: sheets.speckled(sheets.word("12", 18), 300, radius=2),
    "a word in the corner": lambda: sheets.word(at=(0, 0)),
    "tiny print on a large scan": lambda: sheets.word(height=9, size=(2480, 3508)),
    "a faded word": lambda: sheets.word(ink=225),
    "a faded page": lambda: Image.blend(white(), sheets.prose(lines=12), 0.12),
    "a word in dim light": lambda: sheets.word().point(lambda value: 35 + value // 8),
    "white on black": lambda: ImageOps.invert(sheets.word()),
    "yellow on white": lambda: coloured_word("yellow", "white"),
    "red on green of the same brightness": lambda: coloured_word((255, 0, 0), (0, 130, 0)),
    "a poster's letter": lambda: sheets.word("I", 1400, at=(400, 100)),
    "a signature": lambda: drawn("line", [(500, 900), (530, 850), (540, 905), (640, 870)], width=2),
    "pencil": lambda: drawn("line", [(500, 900), (530, 850), (540, 905), (640, 870)], fill=200),
    "a tight cutting": lambda: sheets.word("Hi", 14, at=(0, -3), size=(14, 11)),
    "a photograph": sheets.scenery,
    "white on a banner at the edge": lambda: ImageChops.difference(
        drawn("rectangle", (0, 0, WIDTH, 90)), ImageOps.invert(sheets.word(at=(100, 50)))
    ),
}


@pytest.mark.parametrize("kind", INKED)
def test_is_not_blank(kind):
    assert not blank(INKED[kind]())


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (3, 2000), (2000, 1), (40, 40), (900, 1200)])
@pytest.mark.parametrize("shade", [0, 255])
def test_an_even_image_has_no_slices(store, size, shade):
    result = raster(store(Image.new("L", size, shade)), rotation=None)
    assert (result.slices, result.warnings) == ((), ())
    assert (result.width, result.height) == size


def test_a_blank_page_survives_heavy_jpeg_compression(store):
    page = ImageChops.multiply(tinted((240, 230, 200)), grainy(245, 8).convert("RGB"))
    assert not raster(store(sheets.speckled(page, 200, radius=1), "JPEG", quality=30)).slices


@pytest.mark.parametrize("share", [0, 0.05, 0.4, 1])
def test_shapes_have_the_measures_that_opencv_gives(share):
    mask = (np.random.default_rng(0).random((60, 90)) < share).view(np.uint8)
    shapes = Shapes.of(mask)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    assert np.array_equal(shapes.labels, labels)
    found = np.c_[shapes.left, shapes.top, shapes.width, shapes.height, shapes.area]
    assert np.array_equal(found, stats[1:])
