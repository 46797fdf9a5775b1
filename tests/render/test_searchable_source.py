"""What becomes of the text, forms and signatures that a PDF already has."""

from dataclasses import replace

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest

from ocrserve.document import Block, BlockType, Origin
from tests.render.scans import (
    HEADING,
    LEFT,
    READ,
    RIGHT,
    SCAN,
    SIZE,
    VERIFIED,
    WORDS,
    pdf_of,
    pdftotext,
    saying,
    shown,
    write_text,
)
from tests.support import documents


def typed_scan(path, spell=str, mode=0):
    """The scan, with each line also as the PDF's own text, spelt in this way."""
    with pdf_of(SCAN.image) as pdf:
        pdf.pages[0].contents_add(pdf.make_stream(b"/Span <</ActualText ()>> BDC EMC"))
        write_text(pdf, pdf.pages[0], spell(HEADING[0]), 60, SIZE[1] - 85, 44, mode)
        for x, lines in ((60, LEFT), (520, RIGHT)):
            for row, line in enumerate(lines):
                write_text(pdf, pdf.pages[0], spell(line), x, SIZE[1] - 226 - row * 33.8, 27, mode)
        pdf.save(path)


def scrambled(text):
    return "".join(chr(97 + ord(letter) * 7 % 26) for letter in text)


def misread(text):
    return text.replace("42", "4Z").replace("mammoth", "rnammoth")


def test_only_the_text_that_a_page_lacks_is_added(convert, upload):
    with pdf_of(SCAN.image) as pdf:
        write_text(pdf, pdf.pages[0], "Quarterly Rep0rt", 60, SIZE[1] - 85)
        pdf.save(upload)
    assert pdftotext(convert(READ)).split() == ["Quarterly", "Rep0rt", *WORDS[2:]]
    upload.with_name("result.pdf").replace(upload)
    assert pdftotext(convert(READ)).split() == ["Quarterly", "Rep0rt", *WORDS[2:]]


@pytest.mark.parametrize(
    ("spell", "mode", "page"),
    [(scrambled, 0, VERIFIED), (misread, 3, VERIFIED), (misread, 0, VERIFIED), (misread, 3, READ)],
)
def test_wrong_text_gives_way_to_the_reading(convert, upload, spell, mode, page):
    typed_scan(upload, spell, mode)
    result = convert(page)
    assert pdftotext(result).split() == WORDS
    assert " ".join(WORDS) in " ".join(own_text(result).split())
    assert np.array_equal(shown(result), shown(upload))
    result.replace(upload)
    assert convert(page).read_bytes() == upload.read_bytes()


def own_text(path):
    return pdfium.PdfDocument(path)[0].get_textpage().get_text_range()


@pytest.mark.parametrize("mode", [0, 3])
def test_sound_text_never_gives_way_to_an_unchecked_reading(convert, upload, mode):
    typed_scan(upload, mode=mode)
    blocks = tuple(Block(b.type, scrambled(b.content), b.boxes) for b in SCAN.blocks)
    assert set(WORDS) <= set(pdftotext(convert(replace(READ, blocks=blocks)), "-raw").split())


def test_typed_text_outranks_a_reading_that_nearly_agrees(convert, upload):
    upload.write_bytes(documents.pdf([documents.text_page(LEFT + RIGHT)]))
    page = saying(misread(" ".join(LEFT + RIGHT)), box=(0, 0, 1, 0.5))
    assert (
        convert(replace(page, verified_by=Origin.LINE_READER)).read_bytes() == upload.read_bytes()
    )


def test_a_watermark_is_not_the_pages_text(convert, upload):
    with pdf_of(SCAN.image) as pdf:
        write_text(pdf, pdf.pages[0], "CONFIDENTIAL DRAFT COPY", 40, 300, 60)
        pdf.save(upload)
    text = pdftotext(convert(VERIFIED))
    assert set(WORDS) <= set(text.split()) and "CONFIDENTIAL" in text


@pytest.mark.parametrize(
    ("mode", "witness"), [(0, Origin.TEXT_LAYER), (0, None), (3, Origin.LINE_READER)]
)
def test_with_nothing_to_add_the_file_is_the_same(convert, upload, mode, witness):
    typed_scan(upload, mode=mode)
    formula = Block(BlockType.FORMULA, r"\frac{\alpha}{2}", ((0.1, 0.08, 0.3, 0.14),))
    page = replace(READ, verified_by=witness, blocks=(*READ.blocks, formula))
    assert convert(page).read_bytes() == upload.read_bytes()


def test_the_same_input_gives_the_same_bytes(convert, upload):
    with pdf_of(SCAN.image) as pdf:
        pdf.save(upload)
    first = convert(READ).read_bytes()
    upload.with_name("result.pdf").unlink()
    assert convert(READ).read_bytes() == first != upload.read_bytes()


def add_field(pdf, page, **entries):
    widget = pikepdf.Dictionary(Subtype=pikepdf.Name.Widget, Rect=[9, 9, 99, 39], **entries)
    page.Annots = [*page.get("/Annots", []), widget := pdf.make_indirect(widget)]
    return widget


@pytest.mark.parametrize("signed", [False, True])
def test_a_broken_signature_is_reported(convert, upload, signed):
    typed_scan(upload)
    with pikepdf.open(upload, allow_overwriting_input=True) as pdf:
        value = {"V": pikepdf.Dictionary(ByteRange=[0, 1, 2, 3], Contents=b"0")} if signed else {}
        field = add_field(pdf, pdf.pages[0], FT=pikepdf.Name.Sig, T="signature", **value)
        pdf.Root.AcroForm = pikepdf.Dictionary(Fields=[field])
        pdf.save(upload)
    assert convert(READ).read_bytes() == upload.read_bytes() and convert.warnings == []
    convert(saying("A stamp", box=(0.5, 0.8, 0.9, 0.9)))
    assert convert.warnings == ["signature_broken"] * signed


def test_no_form_value_of_another_page_is_left(convert, upload):
    with pdf_of(SCAN.image, SCAN.image) as pdf:
        group = pdf.make_indirect(pikepdf.Dictionary(T="person"))
        parent = pdf.make_indirect(pikepdf.Dictionary(T="pay", V="Secret pay", Parent=group))
        parent.Kids = [add_field(pdf, pdf.pages[1], Parent=parent)]
        group.Kids = [add_field(pdf, pdf.pages[0], T="name", V="Ada", Parent=group), parent]
        alone = add_field(pdf, pdf.pages[1], T="account", V="Secret account")
        pdf.Root.AcroForm = pikepdf.Dictionary(
            Fields=[group, alone], CO=[alone], XFA=pdf.make_stream(b"<pay>Secret pay</pay>")
        )
        pdf.Root.StructTreeRoot = pikepdf.Dictionary(K=pikepdf.Dictionary(Alt="Secret figure"))
        pdf.save(upload, compress_streams=False)
    result = convert(READ)
    assert b"Secret" in upload.read_bytes() and b"Secret" not in result.read_bytes()
    with pikepdf.open(result) as pdf:
        assert [kid.V for field in pdf.Root.AcroForm.Fields for kid in field.Kids] == ["Ada"]
        assert len(pdf.pages) == 1 and pdf.check_pdf_syntax() == []
