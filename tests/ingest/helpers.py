import io

import numpy as np
import pikepdf
from PIL import Image, ImageDraw

from ocrserve.ingest import Target, pages
from tests.ingest import sheets

TARGET = Target(side=1400)
HELVETICA = {
    "/Type": pikepdf.Name.Font,
    "/Subtype": pikepdf.Name.Type1,
    "/BaseFont": pikepdf.Name.Helvetica,
    "/Encoding": pikepdf.Name.WinAnsiEncoding,
}


def card():
    """A small lopsided picture, so that any flip or turn shows."""
    image = Image.new("L", (320, 200), 255)
    ImageDraw.Draw(image).text((12, 10), "Harbour office\nBerth 7", font=sheets.font(40))
    return image


def raster(source, number=1, rotation=0, **options):
    return pages.rasterise(source, number, TARGET, rotation, **options)


def seen(source, number=1, rotation=0):
    """What the model would be shown of a page that is read in one piece."""
    (only,) = raster(source, number, rotation).slices
    assert only.image.mode == "RGB"
    return only.image


def codes(result):
    return [warning.code for warning in result.warnings]


def grey(image):
    return np.asarray(image.convert("L"), float)


def alike(image, expected, tolerance=3):
    return image.size == expected.size and abs(grey(image) - grey(expected)).mean() < tolerance


def dark_pixels(image):
    return int((grey(image) < 128).sum())


def text(words="Harbour office", at=(72, 700), size=14, before=""):
    return f"BT {before} /F1 {size} Tf {at[0]} {at[1]} Td ({words}) Tj ET\n".encode("cp1252")


def paragraph(lines=8, left=72):
    line = "Masters of vessels must report their cargo before leaving"
    return b"".join(text(line, (left, 700 - 20 * row)) for row in range(lines))


def document(*contents, size=(595, 842)):
    """A PDF with a page for each content stream, still open to changes."""
    pdf = pikepdf.new()
    for content in contents:
        page = pdf.add_blank_page()
        page.MediaBox = [0, 0, *size]
        page.Contents = pdf.make_stream(content)
        page.Resources = pikepdf.Dictionary(Font={"/F1": pikepdf.Dictionary(HELVETICA)})
    return pdf


def saved(pdf, **options):
    stream = io.BytesIO()
    pdf.save(stream, compress_streams=False, **options)
    return stream.getvalue()
