"""A PDF made of image frames, with no loss of quality.

It is written here, a frame at a time, because PDF libraries, img2pdf too, hold every new image
until they save.
"""

import io
import json
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image, ImageChops, TiffImagePlugin
from PIL.ExifTags import Base as Tag

A4_POINTS = (595, 842)
_POINTS_PER_INCH = 72
_SCREEN_DPI = 96
"""Cameras and editors write this, or less, whatever the subject's size."""
_MIN_POINTS, _MAX_POINTS = 3, 14_400
_PNG_SIGNATURE_BYTES = _TIFF_HEADER_BYTES = 8
_PNG_PREDICTOR = 15
_SPACES = {1: "/DeviceGray", 3: "/DeviceRGB"}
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
_PROFILE_SPACE = slice(16, 20)
_JPEG_SCAN = 0xDA
_JPEG_METADATA = frozenset({*range(0xE1, 0xEE), 0xEF, 0xFE})
_JPEG_BEYOND_PDF = frozenset(range(0xC3, 0xD0)) - {0xC4}
"""Lossless, hierarchical and arithmetic coding."""


class _Encoded(NamedTuple):
    data: bytes
    entries: str
    """Of the image's dictionary, but for its colour space."""
    channels: int
    orientation: int = 1
    profile: bytes = b""


class _Objects:
    """Writes a PDF's numbered objects. The first, the page tree, is known only at the end."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offsets = [0]
        file.write(b"%PDF-1.5\n%\xe2\xe3\xcf\xd3\n")

    def add(self, entries: str, data: bytes | None = None) -> str:
        self._offsets.append(self._file.tell())
        number = len(self._offsets)
        self._file.write(f"{number} 0 obj <<{entries}".encode())
        if data is None:
            self._file.write(b">> endobj\n")
        else:
            opening = f" /Length {len(data)}>> stream\n".encode()
            self._file.writelines([opening, data, b"\nendstream endobj\n"])
        return f"{number} 0 R"

    def finish(self, pages: Sequence[str]) -> None:
        root = self.add("/Type /Catalog /Pages 1 0 R")
        self._offsets[0] = self._file.tell()
        tree = f"/Type /Pages /Count {len(pages)} /Kids [{' '.join(pages)}]"
        self._file.write(f"1 0 obj <<{tree}>> endobj\n".encode())
        size, start = len(self._offsets) + 1, self._file.tell()
        table = "".join(f"{offset:010} 00000 n \n" for offset in self._offsets)
        self._file.write(
            f"xref\n0 {size}\n0000000000 65535 f \n{table}"
            f"trailer <</Size {size} /Root {root}>>\nstartxref\n{start}\n%%EOF\n".encode()
        )


def page_size(pixels: tuple[int, int], dpi: float | None) -> tuple[float, float]:
    """In points: the size that the file states, else at most as wide as A4."""
    scale = _POINTS_PER_INCH / (dpi or _SCREEN_DPI)
    if dpi is None or round(dpi) <= _SCREEN_DPI:
        scale = scale if min(pixels) * scale <= A4_POINTS[1] else A4_POINTS[0] / min(pixels)
    scale = min(scale, _MAX_POINTS / max(pixels))
    return max(pixels[0] * scale, _MIN_POINTS), max(pixels[1] * scale, _MIN_POINTS)


def save_picture(
    image: Image.Image, size: tuple[float, float], jpeg: Path | None, destination: Path
) -> None:
    """Encodes an RGB or bilevel image for `join`. If it came from `jpeg`, that data is reused."""
    encoded = (jpeg and _copied(jpeg, image)) or _lossless(image)
    data, entries, channels, orientation, profile = encoded
    header = json.dumps([size, entries, channels, orientation, len(profile)])
    with destination.open("wb") as file:
        file.writelines([f"{header}\n".encode(), profile, data])


def join(pictures: Sequence[Path], destination: Path) -> None:
    """A page for each saved picture, which is then removed; an empty page if it is missing."""
    with destination.open("wb") as file:
        objects = _Objects(file)
        pages = []
        for path in pictures:
            size, drawing = (
                _draw(objects, path) if path.exists() else (A4_POINTS, "/Resources <<>>")
            )
            box = f"/MediaBox [0 0 {size[0]:f} {size[1]:f}]"
            pages.append(objects.add(f"/Type /Page /Parent 1 0 R {box} {drawing}"))
            path.unlink(missing_ok=True)
        objects.finish(pages)


def _draw(objects: _Objects, path: Path) -> tuple[tuple[float, float], str]:
    """The page's size, and the entries of its dictionary that show the picture."""
    with path.open("rb") as file:
        (width, height), entries, channels, orientation, profile_bytes = json.loads(file.readline())
        space = _SPACES[channels]
        if profile := file.read(profile_bytes):
            space = f"[/ICCBased {objects.add(f'/N {channels} /Alternate {space}', profile)}]"
        image = objects.add(f"/Subtype /Image /ColorSpace {space} {entries}", file.read())
    drawing = f"q {width:f} 0 0 {height:f} 0 0 cm {_ORIENTATIONS[orientation]} cm /Scan Do Q"
    contents = objects.add("", drawing.encode())
    return (width, height), f"/Resources <</XObject <</Scan {image}>>>> /Contents {contents}"


def _copied(path: Path, shown: Image.Image) -> _Encoded | None:
    with Image.open(path) as stored:
        orientation = stored.getexif().get(Tag.Orientation, 1)
        size, channels = stored.size, len(stored.getbands())
        profile = stored.info.get("icc_profile") or b""
    if orientation not in _ORIENTATIONS or channels not in _SPACES:
        return None
    if sorted(size) != sorted(shown.size) or not (data := _bare_jpeg(path.read_bytes())):
        return None
    if profile[_PROFILE_SPACE] != (b"GRAY" if channels == 1 else b"RGB "):
        profile = b""
    entries = f"/Width {size[0]} /Height {size[1]} /BitsPerComponent 8 /Filter /DCTDecode"
    return _Encoded(data, entries, channels, int(orientation), profile)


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


def _lossless(image: Image.Image) -> _Encoded:
    image = image if image.mode == "1" else _fewest_bits(image)
    if image.mode != "1":
        return _deflated(image)
    # The fax coding is the smaller for print, and the larger for dithered pictures.
    return min(_fax_coded(image), _deflated(image), key=lambda encoded: len(encoded.data))


def _fax_coded(image: Image.Image) -> _Encoded:
    """CCITT Group 4, as the one strip of a TIFF. It codes runs of 0, the paper, most tightly."""
    inverted, tiff = ImageChops.logical_xor(image, Image.new("1", image.size, 1)), io.BytesIO()
    inverted.save(tiff, "TIFF", compression="group4", strip_size=image.width * image.height)
    tags = TiffImagePlugin.ImageFileDirectory_v2(tiff.getvalue()[:_TIFF_HEADER_BYTES])
    tiff.seek(tags.next)
    tags.load(tiff)
    (start,), (length,) = tags[Tag.StripOffsets], tags[Tag.StripByteCounts]
    entries = f"/Width {image.width} /Height {image.height} /BitsPerComponent 1"
    coding = f"/Filter /CCITTFaxDecode /DecodeParms <</K -1 /Columns {image.width}>>"
    return _Encoded(tiff.getvalue()[start : start + length], f"{entries} {coding}", 1)


def _deflated(image: Image.Image) -> _Encoded:
    """PDF can hold a PNG's compressed rows as they are."""
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=3)
    channels, depth = len(image.getbands()), f"/BitsPerComponent {1 if image.mode == '1' else 8}"
    rows = f"/Predictor {_PNG_PREDICTOR} /Colors {channels} {depth} /Columns {image.width}"
    entries = f"/Width {image.width} /Height {image.height} {depth} /Filter /FlateDecode"
    data = b"".join(_png_data(png.getbuffer()))
    return _Encoded(data, f"{entries} /DecodeParms <<{rows}>>", channels)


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
