"""Generated documents. Each page carries a number in a row of bars, which the fake engine reads."""

import io

import pypdfium2

A4 = (595, 842)
BITS = 20
_BARS_LEFT, _BAR_WIDTH, _BARS_TOP, _BAR_HEIGHT = 0.1, 0.04, 0.05, 0.02


def _escaped(line):
    return line.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")


def text_page(lines, size=12, top=740):
    shown = " ".join(f"({_escaped(line)}) Tj T*" for line in lines)
    return f"BT /F1 {size} Tf {size * 1.4} TL 60 {top} Td {shown} ET"


def numbered_page(number, lines=None):
    width, height = A4
    bottom = (1 - _BARS_TOP - _BAR_HEIGHT) * height
    bars = [
        f"{(_BARS_LEFT + bit * _BAR_WIDTH) * width:.1f} {bottom:.1f}"
        f" {_BAR_WIDTH * width * 0.8:.1f} {_BAR_HEIGHT * height:.1f} re f"
        for bit in range(BITS)
        if number >> bit & 1
    ]
    return "\n".join([*bars, text_page(lines or [f"This is page {number}"], size=20)])


def number_on(image):
    grey = image.convert("L")
    y = int((_BARS_TOP + _BAR_HEIGHT / 2) * grey.height)
    xs = [int((_BARS_LEFT + (bit + 0.4) * _BAR_WIDTH) * grey.width) for bit in range(BITS)]
    return sum(1 << bit for bit, x in enumerate(xs) if grey.getpixel((x, y)) < 128)


def pdf(contents, size=A4):
    """A PDF with one page for each content stream."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(contents)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(contents)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for content in contents:
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size[0]} {size[1]}] "
            f"/Resources << /Font << /F1 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    out, offsets = io.BytesIO(), []
    out.write(b"%PDF-1.4\n")
    for index, body in enumerate(objects, 1):
        offsets.append(out.tell())
        out.write(f"{index} 0 obj\n{body}\nendobj\n".encode("latin-1"))
    rows = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    count = len(objects) + 1
    out.write(
        f"xref\n0 {count}\n0000000000 65535 f \n{rows}"
        f"trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{out.tell()}\n%%EOF\n".encode()
    )
    return out.getvalue()


def numbered_pdf(numbers):
    """The fake engine reads each page as `This is page N`, for N below a million."""
    return pdf([numbered_page(number) for number in numbers])


def as_png(one_page_pdf, scale=1.0):
    """The page as a picture, with no text layer."""
    with pypdfium2.PdfDocument(one_page_pdf) as document:
        image = document[0].render(scale).to_pil()
    out = io.BytesIO()
    image.save(out, "PNG")
    return out.getvalue()


def numbered_png(number):
    return as_png(numbered_pdf([number]))
