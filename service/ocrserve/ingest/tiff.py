"""A TIFF's pages, each opened by itself, so that a broken one does not hide the others."""

import io
import struct
from pathlib import Path

from PIL import TiffImagePlugin
from PIL.ExifTags import Base as Tag

CLASSIC_HEADER, BIG_HEADER = 8, 16
BIG_VERSION = 43
REDUCED_COPY, MASK = 1, 4
MAX_FRAMES = 100_000


def _read_header(file: io.BufferedReader) -> bytes:
    header = file.read(BIG_HEADER)
    return header if BIG_VERSION in header[2:4] else header[:CLASSIC_HEADER]


def page_offsets(path: Path) -> list[int]:
    """Where each page's directory is; thumbnails and masks are not pages.

    A directory that cannot be read counts as a page, so that its loss is reported.
    """
    offsets: list[int] = []
    seen = {0}
    page_width = 0
    with path.open("rb") as file:
        header = _read_header(file)
        offset = TiffImagePlugin.ImageFileDirectory_v2(header).next
        while offset not in seen and len(seen) <= MAX_FRAMES:
            seen.add(offset)
            tags = TiffImagePlugin.ImageFileDirectory_v2(header)
            try:
                file.seek(offset)
                tags.load(file)
                role, width = int(tags.get(Tag.NewSubfileType, 0)), int(tags[Tag.ImageWidth])
            except (OSError, ValueError, KeyError, TypeError, OverflowError):
                role, width = 0, 0
            # Some scanners flag every page as a reduced copy; a true one is smaller.
            if not (offsets and (role & MASK or (role & REDUCED_COPY and width < page_width))):
                offsets.append(offset)
                page_width = width
            offset = tags.next
    return offsets


class PageReader(io.BufferedReader):
    """The file, with a header that names the directory at `offset` as the first."""

    def __init__(self, path: Path, offset: int) -> None:
        super().__init__(io.FileIO(path))
        self._header = b""
        header = _read_header(self)
        layout = ("<" if header.startswith(b"II") else ">") + "LQ"[len(header) == BIG_HEADER]
        self._header = header[: len(header) // 2] + struct.pack(layout, offset)
        self.seek(0)

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        data = super().read(size)
        patch = self._header[start : start + len(data)]
        return patch + data[len(patch) :] if patch else data
