import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from benchmarks.encoder_pair import A4, stock_inputs
from ocrserve_vllm.preprocess import PageViews, engine_input, tile_grid, token_count

SIDES = st.integers(1, 6000)


def noise(size, mode):
    pixels = np.random.default_rng(0).integers(0, 256, (*reversed(size), 3), dtype=np.uint8)
    return Image.fromarray(pixels).convert(mode)


def normalised(views):
    colour = torch.from_numpy(views).expand(-1, -1, -1, 3)
    return (colour.permute(0, 3, 1, 2) / 255 - 0.5) / 0.5


@pytest.mark.parametrize(
    ("size", "mode"),
    [
        (A4, "RGB"),
        (A4, "L"),
        ((768, 768), "RGB"),
        ((769, 301), "P"),
        ((90, 2001), "1"),
        ((1, 1), "L"),
    ],
)
def test_the_pixels_are_exactly_the_references(size, mode):
    image = noise(size, mode)
    wanted = stock_inputs([image.convert("RGB")], "cpu", torch.float32)
    for form in (image, image.convert("RGB")):
        views = engine_input(form)
        assert torch.equal(normalised(views.global_view[None]), wanted["pixel_values"])
        assert torch.equal(normalised(views.tiles), wanted["images_crop"])


def printed(size, colour):
    """Bands of bare paper, of grey noise and, if wanted, of coloured noise."""
    pixels = np.array(noise(size, "RGB"))
    band = np.arange(size[1]) // 7 % 4
    pixels[band == 0] = 250
    grey = band % 2 == 1 if colour else band > 0
    pixels[grey] = pixels[grey, :, :1]
    return pixels


@settings(max_examples=20, deadline=None)
@given(st.integers(8, 2600), st.integers(8, 2600), st.booleans())
@example(1629, 2304, True)
@example(2304, 1629, True)
@example(1500, 2400, True)  # Pillow starts with the columns for the tiles,
@example(1000, 2500, True)  # and here for the overview.
def test_rows_that_repeat_or_are_grey_get_the_pixels_of_a_plain_resize(width, height, colour):
    pixels = printed((width, height), colour)
    image, views = Image.fromarray(pixels), engine_input(pixels)
    assert (views.global_view == ImageOps.pad(image, (1024, 1024), color=(127,) * 3)).all()
    columns, rows = tile_grid(width, height)
    if columns:
        canvas = np.asarray(image.resize((768 * columns, 768 * rows)))
        wanted = [tile for row in np.vsplit(canvas, rows) for tile in np.hsplit(row, columns)]
        assert (views.tiles == wanted).all()


def test_only_distinct_rows_are_resized_and_only_coloured_ones_in_colour(monkeypatch):
    pixels = np.full((2304, 1629, 3), 255, np.uint8)
    pixels[100:110], pixels[200:220] = (
        noise((1629, 10), "RGB"),
        noise((1629, 20), "L").convert("RGB"),
    )
    resize, seen = Image.Image.resize, set()

    def spy(image, *arguments):
        seen.add((image.mode, image.size))
        return resize(image, *arguments)

    monkeypatch.setattr(Image.Image, "resize", spy)
    engine_input(pixels)
    assert seen == {("RGB", (1629, 10)), ("L", (1629, 23)), ("RGB", (724, 2304))}


@given(SIDES, SIDES)
@example(1250, 1000)  # midway between 2×2 and 3×2, and too small for the larger
@example(2500, 2000)
@example(2500, 1000)
@example(1400, 800)
def test_the_grid_is_the_references(width, height):
    from vllm.transformers_utils.processors.deepseek_ocr import count_tiles

    tiled = max(width, height) > 768
    wanted = count_tiles(width, height, image_size=768) if tiled else (0, 0)
    assert tile_grid(width, height) == wanted


def test_one_coloured_pixel_keeps_three_channels():
    page = Image.new("RGB", (900, 900), "white")
    assert engine_input(page).tiles.shape == (4, 768, 768, 1)
    page.putpixel((899, 899), (255, 255, 254))
    assert engine_input(page).tiles.shape == (4, 768, 768, 3)


def test_views_survive_a_trip_between_processes():
    views = engine_input(noise((1500, 700), "L"))
    copy = pickle.loads(pickle.dumps(views))  # noqa: S301
    assert np.array_equal(copy.tiles, views.tiles)
    assert token_count(len(copy.tiles)) == 545


@pytest.mark.parametrize(
    ("overview", "tiles", "dtype"),
    [
        ((1024, 1024, 3), (7, 768, 768, 3), np.uint8),
        ((1024, 1024, 3), (2, 640, 640, 3), np.uint8),
        ((1024, 1024, 4), (2, 768, 768, 4), np.uint8),
        ((1024, 1024), (0, 768, 768), np.uint8),
        ((1024, 1024, 1), (2, 768, 768, 1), np.float32),
    ],
)
def test_views_of_another_shape_are_refused(overview, tiles, dtype):
    with pytest.raises(ValueError, match="engine_input"):
        PageViews(np.empty(overview, dtype), np.empty(tiles, dtype))


def test_workers_can_use_it_without_torch_or_vllm():
    code = "import sys, ocrserve_vllm.preprocess; assert not {'torch', 'vllm'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
