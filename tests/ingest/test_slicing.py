from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from ocrserve.ingest import pages, slicing
from tests.ingest import sheets
from tests.ingest.helpers import TARGET, codes, dark_pixels, grey, raster


def strip(height=4000):
    return sheets.prose(size=(600, height))


def rows(result):
    return [(round(s.top * result.height), round(s.bottom * result.height)) for s in result.slices]


def keeps_all_ink(result, page):
    return sum(dark_pixels(each.image) for each in result.slices) == dark_pixels(page)


def ruled(page):
    ImageDraw.Draw(page).rectangle((40, 0, 560, page.height), outline=0, width=3)
    return page


@pytest.mark.parametrize(
    "dress",
    [lambda page: page, ImageOps.invert, ruled, lambda page: sheets.speckled(page, 4000)],
    ids=["plain", "dark", "ruled", "speckled"],
)
def test_a_strip_is_cut_between_lines_into_page_shaped_slices(store, dress):
    page = dress(strip())
    result = raster(store(page, "TIFF"))
    bands = rows(result)
    assert (bands[0][0], bands[-1][1]) == (0, page.height)
    assert all(1 <= each.height / each.width <= 2 for each in result.slices)
    assert keeps_all_ink(result, page)
    clean = grey(strip())
    for (_, bottom), (top, _) in pairwise(bands):
        assert bottom == top
        assert clean[top].min() > 200


def test_blank_stretches_are_left_out(store):
    page = Image.new("L", (600, 6000), 255)
    page.paste(strip(500))
    page.paste(sheets.word(at=(50, 50), size=(600, 100)), (0, 5800))
    result = raster(store(page, "TIFF"))
    assert len(result.slices) == 2
    assert keeps_all_ink(result, page)


def test_a_sideways_strip_is_turned_before_it_is_cut(store):
    result = raster(store(strip(2500).rotate(90, expand=True), "TIFF"), rotation=None)
    assert (result.rotation, result.width) == (90, 600)
    assert len(result.slices) > 2


@pytest.mark.parametrize("size", [(850, 1400), (300, 1000), (1600, 900)])
def test_pages_and_short_receipts_stay_whole(store, size):
    assert len(raster(store(sheets.prose(size=size, lines=3), "TIFF")).slices) == 1


def test_a_wide_banner_is_cut_between_words(store):
    page = sheets.word(sheets.PROSE["en"], 36, (10, 20), size=(4200, 90))
    result = raster(store(page))
    assert len(result.slices) == 3
    assert keeps_all_ink(result, page)
    for piece in result.slices[1:]:
        column = round(piece.left * page.width)
        assert dark_pixels(page.crop((column - 3, 0, column + 3, 90))) == 0


def test_a_sliver_is_padded_and_its_box_says_so(store):
    page = sheets.word("Harbour office", 12, (2, -1), size=(900, 14))
    (only,) = raster(store(page)).slices
    assert only.image.size == (only.width, only.height) == (900, 112)
    assert (only.left, only.top, only.right, only.bottom) == (0, -3.5, 1, 4.5)


def test_an_endless_strip_is_bounded_and_flagged(store, monkeypatch):
    monkeypatch.setattr(slicing, "MAX_SLICES", 2)
    result = raster(store(strip(), "TIFF"))
    assert (len(result.slices), codes(result)) == (2, ["page_too_long"])


@pytest.mark.parametrize("make", [sheets.prose, sheets.table, lambda: sheets.table(ruled=False)])
def test_a_retry_halves_prose_and_tables_between_lines(store, make):
    page = make()
    result = raster(store(page, "TIFF"), split=True)
    assert [(each.left, each.right) for each in result.slices] == [(0, 1)] * 2
    assert 0.3 < result.slices[0].bottom < 0.7
    assert np.mean(grey(page)[rows(result)[1][0]] < 128) < 0.02
    assert keeps_all_ink(result, page)


def test_a_retry_keeps_columns_in_reading_order(store):
    page = sheets.prose(columns=2)
    ImageDraw.Draw(page).text((400, 20), "Harbour regulations", font=sheets.font(48))
    result = raster(store(page, "TIFF"), split=True)
    title, left, right = result.slices
    assert (title.left, title.right, left.top) == (0, 1, right.top)
    assert (left.left, left.right, right.right) == (0, right.left, 1)
    assert 0.45 < left.right < 0.55
    assert keeps_all_ink(result, page)


@pytest.mark.parametrize(
    "make", [sheets.word, lambda: sheets.word("Hi", 14, (0, 0), size=(16, 16))]
)
def test_a_retry_does_not_cut_through_a_single_line(store, make):
    assert len(raster(store(make()), split=True).slices) == 1


def test_a_retry_reads_a_sparse_page_in_close_ups(store):
    page = sheets.word("Memo", at=(100, 100))
    page.paste(sheets.word("Signed", at=(10, 10), size=(200, 60)), (800, 1400))
    result = raster(store(page, "TIFF"), split=True)
    upper, lower = result.slices
    assert upper.right < 0.3 < lower.left
    assert upper.bottom < 0.3 < lower.top
    assert keeps_all_ink(result, page)


@pytest.mark.parametrize("height", [12, 20, 48])
def test_the_bound_on_letters_is_above_what_is_printed_and_nil_on_bare_paper(store, height):
    text = "Harbour office, berth 17"
    source = store(sheets.word(text, height, at=(100, 100)))
    assert len(text) <= pages.most_letters(source, 1, TARGET, 0, (0, 0, 1, 0.5)) < 10 * len(text)
    assert pages.most_letters(source, 1, TARGET, 0, (0, 0.5, 1, 1)) == 0
