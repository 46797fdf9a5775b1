import asyncio
import io
from dataclasses import replace

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageCms, ImageOps

from ocrserve.document import Block, BlockType, Page, PageStatus, PageWarning
from ocrserve.errors import PageError
from ocrserve.ingest import Ingestor, Source, Target
from ocrserve.pipeline.searchable import searchable_pdf
from ocrserve.render.pdf import pictures
from ocrserve.settings import Settings
from tests.render.scans import SIZE, Scan, found_words, pdf_of, pdftotext, shown

SCAN = Scan()
WORDS = [word for word, _ in SCAN.words]
READ = Page(1, PageStatus.OK, blocks=SCAN.blocks)
FAILED = Page(2, PageStatus.FAILED, warnings=(PageWarning("timeout", "Too slow."),))


@pytest.fixture(scope="module")
def ingestor():
    ingestor = Ingestor(Settings(ingest_workers=1))
    asyncio.run(ingestor.start())
    yield ingestor
    asyncio.run(ingestor.close())


@pytest.fixture
def upload(tmp_path):
    return tmp_path / "upload"


@pytest.fixture
def convert(ingestor, upload):
    def convert(*pages, password=None):
        result = upload.with_name("result.pdf")
        try:
            source = Source(upload, password)
            asyncio.run(searchable_pdf(ingestor, source, Target(1200), pages, result))
        finally:
            assert not [path for path in upload.parent.iterdir() if path.is_dir()]
        return result

    return convert


def saying(text, number=1, box=(0.05, 0.05, 0.95, 0.2)):
    return Page(number, PageStatus.OK, blocks=(Block(BlockType.TEXT, text, (box,)),))


def assert_words_in_place(path, turn=0):
    found = found_words(path, turn)
    assert [word for word, _ in found] == WORDS
    for (word, box), (_, printed) in zip(found, SCAN.words, strict=True):
        assert (np.abs(box - printed) * (SIZE * 2) < (5, 14, 5, 14)).all(), word


def write_text(pdf, page, text, x, y):
    font = pikepdf.Dictionary(
        Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica
    )
    name = page.add_resource(font, pikepdf.Name.Font)
    page.contents_add(pdf.make_stream(f"BT {name} 40 Tf {x} {y} Td ({text}) Tj ET".encode()))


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


def test_text_without_boxes_finds_its_columns(convert, upload):
    SCAN.image.save(upload, "PNG")
    blocks = tuple(replace(block, boxes=()) for block in SCAN.blocks)
    assert_words_in_place(convert(replace(READ, blocks=blocks)))


def test_lines_are_followed_on_a_skewed_scan(convert, upload):
    SCAN.image.rotate(3, Image.Resampling.BICUBIC, fillcolor="white").save(upload, "PNG")
    text = " ".join(WORDS[2 : WORDS.index("Meanwhile")])
    found = found_words(convert(saying(text, box=(0.04, 0.3, 0.5, 0.64))))
    sin, cos = np.sin(np.radians(3)), np.cos(np.radians(3))
    assert [word for word, _ in found] == text.split()
    for (word, box), (_, printed) in zip(found, SCAN.words[2:], strict=False):
        x, y = ((printed[:2] + printed[2:]) / 2 - 0.5) * SIZE
        middle = ((box[:2] + box[2:]) / 2 - 0.5) * SIZE
        assert np.abs(middle - (x * cos + y * sin, y * cos - x * sin)).max() < 10, word


@pytest.mark.parametrize(
    "text",
    ["第3季度报告：𠮷田の売上", "Привет, Ελλάδα", "שלום עולם", "مرحبا بالعالم", "नमस्ते दुनिया"],
)
def test_any_script(convert, upload, text):
    SCAN.image.save(upload, "PNG")
    result = convert(saying(text))
    assert text in pdftotext(result)


def test_where_no_ink_suits_the_text_it_fills_its_box(convert, upload):
    Image.new("L", SIZE, "white").save(upload, "PNG")
    box = (0.5, 0.5, 0.9, 0.8)
    found = found_words(convert(saying(" ".join(WORDS) + r" \(^{89}\)Zr", box=box)))
    assert [word for word, _ in found] == [*WORDS, "89Zr"]
    for _, (left, top, right, bottom) in found:
        assert left > 0.49 and top > 0.49 and right < 0.91 and bottom < 0.81


def test_only_the_text_that_a_page_lacks_is_added(convert, upload):
    with pdf_of(SCAN.image) as pdf:
        write_text(pdf, pdf.pages[0], "Quarterly Rep0rt", 60, SIZE[1] - 85)
        pdf.save(upload)
    assert pdftotext(convert(READ)).split() == ["Quarterly", "Rep0rt", *WORDS[2:]]
    upload.with_name("result.pdf").replace(upload)
    assert pdftotext(convert(READ)).split() == ["Quarterly", "Rep0rt", *WORDS[2:]]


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
