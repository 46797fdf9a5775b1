import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageCms, ImageOps

from ocrserve.boxes import holds
from ocrserve.document import Block, BlockType, Page, PageStatus, PageWarning, Word
from ocrserve.errors import PageError, StorageFull, storage_errors
from ocrserve.render.pdf import pictures
from ocrserve.render.pdf.writer import write_searchable
from tests.render.scans import (
    LEFT,
    READ,
    SCAN,
    SIZE,
    WORDS,
    Scan,
    found_words,
    pdf_of,
    pdftotext,
    saying,
    shown,
    write_text,
)

FAILED = Page(2, PageStatus.FAILED, warnings=(PageWarning("timeout", "Too slow."),))


def assert_words_in_place(path, turn=0):
    found = found_words(path, turn)
    assert [word for word, _ in found] == WORDS
    for (word, box), (_, printed) in zip(found, SCAN.words, strict=True):
        assert (np.abs(box - printed) * (SIZE * 2) < (5, 14, 5, 14)).all(), word


@pytest.mark.parametrize(("rotate", "ours"), [(0, 0), (90, 0), (0, 90), (270, 270), (180, 90)])
def test_a_scanned_pdf_gains_its_words_and_looks_the_same(convert, upload, rotate, ours):
    stored = ImageOps.expand(SCAN.image.rotate(rotate + ours, expand=True), (70, 10, 20, 40), "red")
    with pdf_of(stored) as pdf:
        page = pdf.pages[0]
        page.CropBox = [70, 40, stored.width - 20, stored.height - 10]
        page.Rotate = rotate
        page.contents_add(pdf.make_stream(b"3 0 0 3 0 0 cm q"))  # Left unbalanced, as some do.
        pdf.save(upload)
    result = convert(replace(READ, rotation=ours))
    assert_words_in_place(result, ours)
    assert np.array_equal(shown(result), shown(upload))
    assert pdfium.PdfDocument(result)[0].get_textpage().get_text_range().split() == WORDS
    with pikepdf.open(upload) as before, pikepdf.open(result) as after:
        originals = {stream.read_raw_bytes() for stream in streams(before)}
        assert originals <= {stream.read_raw_bytes() for stream in streams(after)}
        assert after.check_pdf_syntax() == []


def streams(pdf):
    return [item for item in pdf.objects if isinstance(item, pikepdf.Stream)]


@pytest.mark.parametrize(
    ("scan", "mode", "rotation"),
    [(SCAN, "1", 0), (SCAN, "L", 180), (Scan("navy", "gold"), "RGB", 90)],
)
def test_an_image_is_kept_pixel_for_pixel(convert, upload, scan, mode, rotation):
    image = scan.image.rotate(rotation, expand=True).convert(mode, dither=Image.Dither.NONE)
    image.save(upload, "TIFF", dpi=(144, 144))
    result = convert(replace(READ, rotation=rotation))
    assert_words_in_place(result, rotation)
    assert np.array_equal(shown(result, scale=2)[0], image.convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_not_compressed_again(convert, upload, orientation):
    exif = Image.Exif()
    exif.update({274: orientation, 315: "Photographer"})
    Image.linear_gradient("L").rotate(30).resize((96, 64)).save(
        upload, "JPEG", exif=exif, dpi=(72, 72)
    )
    result = convert(Page(1, PageStatus.BLANK))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(upload)).convert("RGB"), int)
    assert np.abs(shown(result)[0] - expected).mean() < 2
    assert upload.read_bytes()[-200:] in result.read_bytes()
    assert b"Photographer" not in result.read_bytes()


def test_words_need_no_box_from_the_model(convert, upload):
    SCAN.image.save(upload, "PNG")
    blocks = tuple(replace(block, boxes=()) for block in SCAN.blocks)
    assert_words_in_place(convert(replace(READ, blocks=blocks)))


@pytest.mark.parametrize("degrees", [3, -3, 15])
def test_words_are_followed_on_a_tilted_scan(convert, upload, degrees):
    SCAN.image.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white").save(upload, "PNG")
    sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))

    def tilted(box):
        x, y = np.meshgrid(
            (np.array(box[::2]) - 0.5) * SIZE[0], (np.array(box[1::2]) - 0.5) * SIZE[1]
        )
        x, y = (x * cos + y * sin) / SIZE[0] + 0.5, (y * cos - x * sin) / SIZE[1] + 0.5
        return tuple(map(float, (x.min(), y.min(), x.max(), y.max())))

    text = " ".join(LEFT)
    words = tuple(Word(w.text, tilted(w.box)) for w in SCAN.blocks[1].words[: len(text.split())])
    result = convert(replace(READ, blocks=(Block(BlockType.TEXT, text, words=words),)))
    found = found_words(result)
    assert pdftotext(result, *["-raw"] * (degrees == 15)).split() == text.split()
    for word in words:
        middles = [(box[:2] + box[2:]) / 2 for text, box in found if text == word.text]
        printed = np.add(word.box[:2], word.box[2:]) / 2
        assert min(np.abs((middle - printed) * SIZE).max() for middle in middles) < 10, word


@pytest.mark.parametrize("unplaced", [[0], [3, 4], [5, 6, 7, 8, 9], [6, 7, 8], [14], [22, 23]])
def test_unplaced_words_lie_between_their_neighbours(convert, upload, unplaced):
    SCAN.image.save(upload, "PNG")
    title, body = SCAN.blocks
    words = tuple(Word(w.text) if i in unplaced else w for i, w in enumerate(body.words))
    found = found_words(convert(replace(READ, blocks=(title, replace(body, words=words)))))
    assert [word for word, _ in found] == WORDS
    for (text, box), word in zip(found[2:], words, strict=True):
        assert any(holds(place, box) for place in ([word.box] if word.box else body.boxes)), text


@pytest.mark.parametrize(
    ("text", "step"),
    [("שלום עולם יפה", (-0.1, 0)), ("吾輩は猫である", (0, 0.07)), ("第三季度", (0.05, 0))],
)
def test_placed_words_in_any_direction(convert, upload, text, step):
    SCAN.image.save(upload, "PNG")
    first = np.array([0.5, 0.1, 0.5 + 0.85 * (abs(step[0]) or 0.05), 0.16])
    parts = text.split() if " " in text else text
    words = tuple(Word(w, tuple(first + i * np.array(step * 2))) for i, w in enumerate(parts))
    result = convert(replace(READ, blocks=(Block(BlockType.TEXT, text, words=words),)))
    assert text in pdftotext(result)


def test_digits_in_a_hebrew_word_are_not_reversed(convert, upload):
    SCAN.image.save(upload, "PNG")
    assert "2024" in pdftotext(convert(saying("נולד ב2024 בעיר")))


def test_a_fax_stays_its_size(convert, upload):
    fax = SCAN.image.resize((1728, 576)).convert("1", dither=Image.Dither.NONE)
    fax.save(upload, "TIFF", compression="group4", dpi=(204, 98))
    with pikepdf.open(convert(READ)) as pdf:
        stored = pdf.pages[0].Resources.XObject.Scan
        assert np.array_equal(pikepdf.PdfImage(stored).as_pil_image(), fax)
        assert len(stored.read_raw_bytes()) <= upload.stat().st_size
        assert list(map(float, pdf.pages[0].MediaBox[2:])) == pytest.approx((610, 423), abs=1)


@pytest.mark.parametrize(
    "text",
    ["第3季度报告：𠮷田の売上", "Привет, Ελλάδα", "שלום עולם", "مرحبا بالعالم", "नमस्ते दुनिया"],
)
def test_any_script(convert, upload, text):
    SCAN.image.save(upload, "PNG")
    result = convert(saying(text))
    assert text in pdftotext(result)


def test_text_that_no_witness_placed_fills_its_box(convert, upload):
    Image.new("L", SIZE, "white").save(upload, "PNG")
    box = (0.5, 0.5, 0.9, 0.8)
    found = found_words(convert(saying(" ".join(WORDS) + r" \(^{89}\)Zr", box=box)))
    assert [word for word, _ in found] == [*WORDS, "89Zr"]
    for _, (left, top, right, bottom) in found:
        assert left > 0.49 and top > 0.49 and right < 0.91 and bottom < 0.81


def test_a_full_disk_is_told_as_such():
    with pdf_of(SCAN.image) as pdf, pytest.raises(StorageFull), storage_errors():
        write_searchable(pdf, [], Path("/dev/full"))


def test_pages_that_were_not_asked_for_are_gone(convert, upload):
    with pdf_of(SCAN.image, SCAN.image, SCAN.image) as pdf:
        write_text(pdf, pdf.pages[0], "Secret", 60, 60)
        with pdf.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem("First", 0))
        pdf.save(upload, compress_streams=False)
    result = convert(saying("two", 2), saying("three", 3))
    assert [text.strip() for text in pdftotext(result).split("\f")] == ["two", "three", ""]
    assert b"Secret" in upload.read_bytes() and b"Secret" not in result.read_bytes()


@pytest.mark.parametrize("password", ["sésame", ""])
def test_encryption_is_kept(convert, upload, password):
    with pdf_of(SCAN.image) as pdf:
        pdf.save(upload, encryption=pikepdf.Encryption(user=password, owner="owner"))
    result = convert(READ, password="sésame")
    assert pdftotext(result, "-upw", password).split() == WORDS
    with pikepdf.open(result, password="owner") as pdf:
        assert pdf.is_encrypted


def test_a_form_stays_a_form_behind_junk(convert, upload):
    with pdf_of(SCAN.image) as pdf:
        field = pikepdf.Dictionary(FT=pikepdf.Name.Tx, T="name", V="Ada", Rect=[9, 9, 99, 39])
        field.Subtype = pikepdf.Name.Widget
        pdf.pages[0].Annots = [field := pdf.make_indirect(field)]
        pdf.Root.AcroForm = pikepdf.Dictionary(Fields=[field])
        pdf.save(file := io.BytesIO())
    upload.write_bytes(b"junk\n" * 1000 + file.getvalue())
    with pikepdf.open(result := convert(READ)) as pdf:
        assert pdf.Root.AcroForm.Fields[0].V == pdf.pages[0].Annots[0].V == "Ada"
    assert pdfium.PdfDocument(result)[0].get_textpage().get_text_range().split() == WORDS


def test_a_broken_page_keeps_its_place_and_says_so(convert, upload):
    with pdf_of(SCAN.image, SCAN.image, SCAN.image) as pdf:
        pdf.save(upload, object_stream_mode=pikepdf.ObjectStreamMode.disable)
    with pikepdf.open(upload) as pdf:
        kid = f" {pdf.pages[1].objgen[0]} 0 R ".encode()
    upload.write_bytes(upload.read_bytes().replace(kid, b" null".ljust(len(kid))))
    result = convert(saying("one"), FAILED, saying("three", 3))
    assert [text.strip() for text in pdftotext(result).split("\f")] == ["one", "", "three", ""]
    with pikepdf.open(result) as pdf:
        assert pdf.pages[1].Annots[0].Contents == "Page 2 could not be read: Too slow."


def test_a_frame_that_cannot_be_decoded(convert, upload):
    SCAN.image.save(upload, "PNG")
    with pikepdf.open(convert(READ, FAILED)) as pdf:
        assert "Too slow." in str(pdf.pages[1].Annots[0].Contents)
    with pytest.raises(PageError, match="Page 2"):
        convert(READ, saying("read a moment ago", 2))


def test_frames_keep_their_order(convert, upload):
    frames = [Image.new("L", (96, 96), shade) for shade in range(4)]
    frames[0].save(upload, "TIFF", save_all=True, append_images=frames[1:])
    result = convert(*(Page(number, PageStatus.BLANK) for number in (1, 3, 4)))
    assert [page[0, 0, 0] for page in shown(result)] == [0, 2, 3]


def test_a_photos_colour_profile_is_kept(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    SCAN.image.save(photo := tmp_path / "photo.jpg", icc_profile=profile)
    pictures.save_picture(SCAN.image, SIZE, photo, tmp_path / "1")
    pictures.join([tmp_path / "1"], tmp_path / "photo.pdf")
    with pikepdf.open(tmp_path / "photo.pdf", attempt_recovery=False) as pdf:
        assert pdf.check_pdf_syntax() == []
        assert pdf.pages[0].Resources.XObject.Scan.ColorSpace[1].read_bytes() == profile


def test_a_page_that_inherits_its_resources_and_rotation(convert, upload):
    with pdf_of(SCAN.image.rotate(90, expand=True)) as pdf:
        page = pdf.pages[0].obj
        pdf.Root.Pages.Rotate = 90
        for key in ("/Resources", "/MediaBox"):
            pdf.Root.Pages[key] = page[key]
            del page[key]
        pdf.save(upload)
    result = convert(READ)
    assert np.array_equal(shown(result), shown(upload))
    assert_words_in_place(result)


@pytest.mark.parametrize(
    ("pixels", "dpi", "points"),
    [
        ((2550, 3300), 300, (612, 792)),
        ((3000, 6000), 72, (595, 1190)),
        ((400, 200), None, (300, 150)),
        ((1000, 100_000), 100, (144, 14_400)),
    ],
)
def test_a_pages_size(pixels, dpi, points):
    assert pictures.page_size(pixels, dpi) == pytest.approx(points)
