import io
import struct
import zipfile
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from ocrserve.errors import (
    EmptyFile,
    ImageTooLarge,
    PageError,
    UnreadableDocument,
    UnsupportedType,
)
from ocrserve.ingest import SourceInfo, images, page_dpi, pages, tiff
from tests.ingest import sheets
from tests.ingest.helpers import TARGET, alike, card, codes, document, grey, raster, saved, seen

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.filterwarnings("ignore:Corrupt EXIF data")

# How a picture is stored so that each EXIF orientation shows it upright.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture
def one_megapixel(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    monkeypatch.setattr(images, "_max_pixels", images._max_pixels)
    images.limit_pixels(1_000_000)


def frames_file(store, frames, **options):
    return store(frames[0], "TIFF", save_all=True, append_images=frames[1:], **options)


@pytest.mark.parametrize(
    ("kind", "name", "options"),
    [
        ("png", "PNG", {}),
        ("jpeg", "JPEG", {"progressive": True}),
        ("tiff", "TIFF", {"compression": "tiff_lzw"}),
        ("tiff", "TIFF", {"big_tiff": True}),
        ("webp", "WEBP", {}),
        ("bmp", "BMP", {}),
        ("gif", "GIF", {}),
        ("heic", "HEIF", {}),
        ("avif", "AVIF", {}),
        ("jpeg2000", "JPEG2000", {}),
        ("jpeg2000", "JPEG2000", {"no_jp2": True}),
    ],
)
def test_each_type_is_known_by_its_bytes(store, kind, name, options):
    source = store(card().convert("RGB"), name, **options)
    assert pages.inspect(source) == SourceInfo(kind, 1)
    assert alike(seen(source), card())


def zipped_pdf():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("a.pdf", saved(document(b"")))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "error", "hint"),
    [
        (b"", EmptyFile, "empty"),
        (b"BMW service record", UnsupportedType, "Send a PDF"),
        (b"<!DOCTYPE html><p>Sign in", UnsupportedType, "HTML"),
        (b"JVBERi0xLjQK", UnsupportedType, "base64"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", UnsupportedType, "Send a PDF"),
        (zipped_pdf(), UnsupportedType, "ZIP"),
        (b"\x89PNG\r\n\x1a\n", UnreadableDocument, "PNG"),
        (b"\xff\xd8\xff\xe0", UnreadableDocument, "JPEG"),
        (b"II*\0", UnreadableDocument, "TIFF"),
        (b"II*\0\0\0\0\0", UnreadableDocument, "TIFF"),
        (b"MM\0*\0\0\xff\xff", UnreadableDocument, "TIFF"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", UnreadableDocument, "HEIC"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_is_named(store, content, error, hint):
    with pytest.raises(error, match=hint):
        pages.inspect(store(content))


def test_an_image_that_mentions_pdf_is_an_image(store):
    assert pages.inspect(store(card(), "JPEG", comment="from %PDF-1.7")).kind == "jpeg"


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("1", "PNG"),
        ("1", "BMP"),
        ("P", "PNG"),
        ("P", "TIFF"),
        ("PA", "TIFF"),
        ("LA", "PNG"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("YCbCr", "TIFF"),
        ("LAB", "TIFF"),
    ],
)
def test_colour_modes(store, mode, name):
    image = card().convert("RGB").convert("P" if mode == "PA" else mode).convert(mode)
    assert alike(seen(store(image, name)), card(), tolerance=6)


@pytest.mark.parametrize(
    ("dtype", "black", "white", "name"),
    [
        ("<u2", 0, 65535, "PNG"),
        (">u2", 0, 65535, "TIFF"),
        ("<u2", 0, 65535, "JPEG2000"),
        ("<u2", 0, 4095, "TIFF"),
        ("<u2", 0, 255, "PNG"),
        ("<i4", -32768, 32767, "TIFF"),
        ("<i4", 0, 2**30, "TIFF"),
        ("<f4", 0, 1, "TIFF"),
        ("<f4", 0, 255, "TIFF"),
    ],
)
def test_deep_grey_keeps_its_shades(store, dtype, black, white, name):
    samples = (black + grey(card()) / 255 * (white - black)).astype(dtype)
    assert alike(seen(store(Image.fromarray(samples), name)), card())


def test_deep_grey_where_white_is_zero(store):
    samples = ((255 - grey(card())) * 257).astype("<u2")
    content = store(Image.fromarray(samples), "TIFF").path.read_bytes()
    tag = struct.pack("<HHL", Tag.PhotometricInterpretation, 3, 1)
    assert alike(seen(store(content.replace(tag + b"\1", tag + b"\0"))), card())


def lettering(shade):
    image = Image.new("RGBA", card().size, (shade, shade, shade))
    image.putalpha(ImageOps.invert(card()))
    return image


@pytest.mark.parametrize("name", ["PNG", "WEBP", "TIFF", "GIF"])
@pytest.mark.parametrize("shade", [0, 255])
def test_text_on_a_transparent_ground_stands_out(store, shade, name):
    expected = ImageOps.invert(card()) if shade else card()
    assert alike(seen(store(lettering(shade), name)), expected, tolerance=8)


def test_dark_and_light_text_on_one_transparent_ground_both_show(store):
    image = Image.new("RGBA", (320, 400))
    image.paste(lettering(0))
    image.paste(lettering(255), (0, 200))
    assert all(np.ptp(half) > 100 for half in np.split(grey(seen(store(image))), 2))


def test_light_text_beside_a_dark_logo_shows(store):
    image = lettering(255)
    image.paste((20, 20, 90, 255), (0, 120, 320, 200))
    assert np.ptp(grey(seen(store(image)))[:110]) > 100


def test_a_screenshot_with_transparent_margins_stays_on_white(store):
    image = ImageOps.expand(card().convert("RGBA"), 20, (0, 0, 0, 0))
    assert alike(seen(store(image)), ImageOps.expand(card(), 20, 255))


def test_a_transparent_colour_key(store):
    image = card().point(lambda value: 255 * (value < 128))
    assert alike(seen(store(image, transparency=0)), image)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("name", "options"),
    [("JPEG", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"}), ("PNG", {}), ("WEBP", {})],
)
def test_orientation_is_applied_once(store, orientation, name, options):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    image = seen(store(card().transpose(STORED[orientation]), name, exif=exif, **options))
    assert alike(image, card())
    assert alike(ImageOps.exif_transpose(image), card())


@pytest.mark.parametrize("name", ["HEIF", "AVIF"])
def test_orientation_in_the_container_is_applied_once(store, name):
    exif = Image.Exif()
    exif[Tag.Orientation] = 6
    stored = card().transpose(STORED[6]).convert("RGB")
    assert alike(seen(store(stored, name, exif=exif.tobytes())), card())


def test_a_damaged_png_comment_costs_nothing(store):
    content = store(card()).path.read_bytes()
    source = store(content[:33] + b"\0\0\0\3tEXta\0b" + bytes(4) + content[33:])
    assert alike(seen(source), card())
    assert codes(raster(source)) == []


@pytest.mark.parametrize("shades", [(0, 15), (215, 245)])
def test_a_very_dark_or_faded_page_is_given_full_contrast(store, shades):
    image = ImageOps.colorize(card(), *[(shade,) * 3 for shade in shades])
    assert alike(seen(store(image)), card())


def test_broken_exif_costs_nothing(store):
    assert alike(seen(store(card(), "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f")), card())


@pytest.mark.parametrize("name", ["TIFF", "PNG", "JPEG", "BMP"])
def test_fax_pixels_are_made_square(store, name):
    source = store(card().resize((320, 100)), name, dpi=(200, 100))
    assert alike(seen(source), card(), tolerance=6)
    assert page_dpi(source, 1, TARGET) == pytest.approx(200, abs=1)


def test_a_fax_stored_sideways(store):
    stored = card().resize((320, 100)).transpose(STORED[6])
    source = store(stored, "TIFF", dpi=(100, 200), tiffinfo={Tag.Orientation: 6})
    assert alike(seen(source), card(), tolerance=6)


def test_a_fax_resolution_left_on_square_pixels_is_ignored(store):
    assert seen(store(card().crop((0, 0, 141, 200)), "TIFF", dpi=(204, 98))).size == (141, 200)


@pytest.mark.parametrize("dpi", [(0, 0), (1, 1), (1, 300), (300, 0), (10**6, 10**6), (10**6, 72)])
def test_absurd_dpi_changes_nothing(store, dpi):
    assert alike(seen(store(card(), "TIFF", dpi=dpi)), card())


def test_an_ordinary_scan_keeps_its_pixels_and_a_huge_one_is_shrunk(store):
    scan = sheets.word(size=(2480, 3508))
    assert seen(store(scan, "TIFF")).convert("L").tobytes() == scan.tobytes()
    huge = store(sheets.word(height=200, size=(4000, 6000)), "JPEG", dpi=(600, 600))
    assert seen(huge).size == (1400, 2100)
    assert page_dpi(huge, 1, TARGET) == pytest.approx(210)


def test_every_tiff_frame_is_a_page_whatever_its_mode_and_size(store):
    frames = [card().convert("P"), card().rotate(180).convert("RGB"), card().resize((200, 150))]
    source = frames_file(store, frames)
    assert pages.inspect(source).page_count == 3
    for number in (3, 1, 2):
        assert alike(seen(source, number), frames[number - 1])


def test_tiff_thumbnails_are_not_pages(store):
    stream = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(stream) as writer:
        for frame, role in [(card(), 0), (card().reduce(4), 1), (card().rotate(180), 1)]:
            frame.save(writer, "TIFF", tiffinfo={Tag.NewSubfileType: role})
            writer.newFrame()
    source = store(stream.getvalue())
    assert pages.inspect(source).page_count == 2
    assert alike(seen(source, 2), card().rotate(180))


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("broken", [1, 2])
def test_a_broken_tiff_frame_costs_that_page(store, broken, compression):
    source = frames_file(store, [card()] * 3, compression=compression)
    content = bytearray(source.path.read_bytes())
    tag = struct.pack("<HHL", Tag.Compression, 3, 1)
    position = content.index(tag, tiff.page_offsets(source.path)[broken - 1]) + len(tag)
    content[position : position + 2] = b"\x77\x77"
    source = store(bytes(content))
    assert pages.inspect(source).page_count == 3
    with pytest.raises(PageError, match="damaged"):
        raster(source, broken)
    assert alike(seen(source, 3), card())


def test_a_tiff_cut_short_reports_the_lost_page(store):
    source = frames_file(store, [card()] * 2)
    source = store(source.path.read_bytes()[: tiff.page_offsets(source.path)[1]])
    assert pages.inspect(source).page_count == 2
    assert alike(seen(source), card())
    with pytest.raises(PageError):
        raster(source, 2)


@pytest.mark.parametrize("name", ["JPEG", "PNG"])
def test_an_image_cut_short_is_read_with_a_warning(store, name):
    content = store(sheets.prose(size=(600, 600)), name).path.read_bytes()
    result = raster(store(content[: len(content) // 2]))
    assert result.slices
    assert codes(result) == ["damaged_page"]


def test_an_image_cut_short_before_any_ink_is_not_blank(store):
    content = store(sheets.word(), "JPEG").path.read_bytes()
    with pytest.raises(PageError):
        raster(store(content[:2000]))


def test_a_cameras_second_frame_is_not_a_page(store):
    image = card().convert("RGB")
    source = store(image, "MPO", save_all=True, append_images=[image.rotate(180)])
    assert pages.inspect(source).page_count == 1
    assert alike(seen(source), card())
    assert codes(raster(source)) == []


@pytest.mark.parametrize("name", ["GIF", "WEBP", "PNG"])
def test_an_animation_says_that_its_other_frames_were_left(store, name):
    source = store(card(), name, save_all=True, append_images=[card().rotate(180)])
    assert pages.inspect(source).page_count == 1
    assert codes(raster(source)) == ["frames_ignored"]


def test_every_image_of_a_heic_collection_is_a_page(store):
    source = store(card(), "HEIF", save_all=True, append_images=[card().rotate(180)])
    assert pages.inspect(source).page_count == 2
    assert alike(seen(source, 2), card().rotate(180))


def test_the_pixel_limit_is_judged_from_the_header(store):
    content = bytearray(store(card()).path.read_bytes())
    content[16:24] = struct.pack(">LL", 100_000, 100_000)
    content[29:33] = struct.pack(">L", zlib.crc32(content[12:29]))
    with pytest.raises(ImageTooLarge):
        pages.inspect(store(bytes(content)))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_limit_is_exact_and_a_later_frame_over_it_costs_that_page(store, one_megapixel):
    at_limit, over = sheets.word(size=(1000, 1000)), sheets.word(size=(1000, 1001))
    with pytest.raises(ImageTooLarge, match="OCRSERVE_MAX_MEGAPIXELS"):
        pages.inspect(store(over.copy()))
    source = frames_file(store, [at_limit, over, card()])
    assert raster(source).slices
    with pytest.raises(PageError) as caught:
        raster(source, 2)
    assert caught.value.code == "image_too_large"
    assert alike(seen(source, 3), card())
