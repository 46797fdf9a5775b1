"""A PDF made of image frames, with no loss of quality."""

import io
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from pikepdf import Array, Dictionary, Name, Object, Pdf, Stream
from PIL import Image, ImageChops
from PIL.ExifTags import Base as Tag

A4_POINTS = (595, 842)
_POINTS_PER_INCH = 72
_SCREEN_DPI = 96
"""Cameras and editors write this, or less, whatever the subject's size."""
_MIN_POINTS, _MAX_POINTS = 3, 14_400
_OPEN_AT_ONCE = 64
_PNG_SIGNATURE_BYTES = 8
_PNG_PREDICTOR = 15
_SPACES = {1: Name.DeviceGray, 3: Name.DeviceRGB}
_ORIENTATIONS = {
    1: "1 0 0 1 0 0",
    2: "-1 0 0 1 1 0",
    3: "-1 0 0 -1 1 1",
    4: "1 0 0 -1 0 1",
    5: "0 -1 -1 0 1 1",
    6: "0 -1 1 0 0 1",
    7: "0 1 1 0 0 0",
    8: "0 1 -1 0 1 0",
}
"""For each EXIF orientation, the matrix that shows the stored pixels the right way."""
_JPEG_SCAN = 0xDA
_JPEG_METADATA = frozenset({*range(0xE1, 0xEE), 0xEF, 0xFE})
_JPEG_BEYOND_PDF = frozenset(range(0xC3, 0xD0)) - {0xC4}
"""Lossless, hierarchical and arithmetic coding."""


def page_size(pixels: tuple[int, int], dpi: float | None) -> tuple[float, float]:
    """In points: the size that the file states, else at most as wide as A4."""
    scale = _POINTS_PER_INCH / (dpi or _SCREEN_DPI)
    if dpi is None or round(dpi) <= _SCREEN_DPI:
        scale = scale if min(pixels) * scale <= A4_POINTS[1] else A4_POINTS[0] / min(pixels)
    scale = min(scale, _MAX_POINTS / max(pixels))
    return max(pixels[0] * scale, _MIN_POINTS), max(pixels[1] * scale, _MIN_POINTS)


def write_picture(
    image: Image.Image, size: tuple[float, float], jpeg: Path | None, destination: Path
) -> None:
    """A one-page PDF of the RGB image. If it came from `jpeg`, that file's data is reused."""
    with Pdf.new() as pdf:
        stream, orientation = (jpeg and _copied(pdf, jpeg, image)) or (_deflated(pdf, image), 1)
        stream.Type, stream.Subtype = Name.XObject, Name.Image
        page = pdf.add_blank_page(page_size=size)
        page.Resources = Dictionary(XObject=Dictionary(Scan=stream))
        drawing = f"q {size[0]:f} 0 0 {size[1]:f} 0 0 cm {_ORIENTATIONS[orientation]} cm /Scan Do Q"
        page.Contents = pdf.make_stream(drawing.encode())
        pdf.save(destination, compress_streams=False)


def join(parts: Sequence[Path], destination: Path) -> None:
    """The parts' pages in one file; a missing part is an empty page. The parts are removed."""
    if len(parts) > _OPEN_AT_ONCE:
        # The images are copied only as the result is saved, so their files must stay open.
        batches = [parts[i : i + _OPEN_AT_ONCE] for i in range(0, len(parts), _OPEN_AT_ONCE)]
        parts = [batch[0].with_stem(f"{batch[0].stem}+") for batch in batches]
        for batch, part in zip(batches, parts, strict=True):
            join(batch, part)
        join(parts, destination)
        return
    with ExitStack() as files, Pdf.new() as pdf:
        for part in parts:
            if part.exists():
                pdf.pages.extend(files.enter_context(Pdf.open(part)).pages)
                files.callback(part.unlink)
            else:
                pdf.add_blank_page(page_size=A4_POINTS)
        pdf.save(destination, compress_streams=False)


def _copied(pdf: Pdf, path: Path, shown: Image.Image) -> tuple[Stream, int] | None:
    with Image.open(path) as stored:
        orientation = stored.getexif().get(Tag.Orientation, 1)
        size, channels = stored.size, len(stored.getbands())
        profile = stored.info.get("icc_profile")
    if orientation not in _ORIENTATIONS or channels not in _SPACES:
        return None
    if sorted(size) != sorted(shown.size) or not (data := _bare_jpeg(path.read_bytes())):
        return None
    space: Object = _SPACES[channels]
    if profile and profile[16:20] == {1: b"GRAY", 3: b"RGB "}[channels]:
        space = Array([Name.ICCBased, pdf.make_stream(profile, N=channels, Alternate=space)])
    stream = pdf.make_stream(data, Width=size[0], Height=size[1], BitsPerComponent=8)
    stream.Filter, stream.ColorSpace = Name.DCTDecode, space
    return stream, orientation


def _bare_jpeg(data: bytes) -> bytes | None:
    """Without metadata: it can say where a photo was taken, and some viewers turn by it again."""
    kept, position = [data[:2]], 2
    while data[position : position + 1] == b"\xff" and position + 4 <= len(data):
        marker, length = struct.unpack_from(">xBH", data, position)
        if marker in _JPEG_BEYOND_PDF:
            break
        if marker == _JPEG_SCAN:
            end = data.find(b"\xff\xd9", position)
            return b"".join([*kept, data[position : end + 2]]) if end > 0 else None
        if marker not in _JPEG_METADATA:
            kept.append(data[position : position + 2 + length])
        position += 2 + length
    return None


def _deflated(pdf: Pdf, image: Image.Image) -> Stream:
    """PDF can hold a PNG's compressed rows as they are."""
    image = _fewest_bits(image)
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=3)
    channels, bits = len(image.getbands()), 1 if image.mode == "1" else 8
    stream = pdf.make_stream(b"".join(_png_data(png.getbuffer())), BitsPerComponent=bits)
    stream.Width, stream.Height = image.size
    stream.Filter, stream.ColorSpace = Name.FlateDecode, _SPACES[channels]
    stream.DecodeParms = Dictionary(
        Predictor=_PNG_PREDICTOR, Colors=channels, BitsPerComponent=bits, Columns=image.width
    )
    return stream


def _fewest_bits(image: Image.Image) -> Image.Image:
    grey = image.getchannel(0)
    if any(ImageChops.difference(grey, image.getchannel(band)).getbbox() for band in (1, 2)):
        return image
    return grey if any(grey.histogram()[1:-1]) else grey.convert("1", dither=Image.Dither.NONE)


def _png_data(png: memoryview) -> Iterator[memoryview]:
    position = _PNG_SIGNATURE_BYTES
    while position < len(png):
        length, kind = struct.unpack_from(">I4s", png, position)
        start = position + 8
        if kind == b"IDAT":
            yield png[start : start + length]
        position = start + length + 4
