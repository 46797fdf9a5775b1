"""A file's type, from its bytes."""

import re
from pathlib import Path

from ocrserve.errors import EmptyFile, UnsupportedType

HEAD_BYTES = 1 << 20
"""How much may come before a PDF's header."""
PDF_HEADER = re.compile(rb"%PDF-")
ACCEPTED = "PDF, PNG, JPEG, TIFF, WebP, BMP, GIF, HEIC, AVIF or JPEG 2000"

IMAGES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "gif": rb"GIF8[79]a",
    "avif": rb"....ftyp(avi[fs]|m[is]f1(....){1,6}?avi[fs])",
    "heic": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "jpeg2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
}
# These can hold PDFs uncompressed; reading the first would silently drop the rest.
CONTAINERS = {
    "a ZIP archive or an Office document": rb"PK\x03\x04",
    "an Office document or an Outlook message": rb"\xd0\xcf\x11\xe0",
    "an archive": rb".{257}ustar|Rar!\x1a|7z\xbc\xaf",
    "compressed with gzip, and must be unpacked first": rb"\x1f\x8b\x08",
}
LOOK_ALIKES = {
    "HTML, SVG or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|svg|\?xml)",
    "base64 text, which must be decoded first": rb"JVBERi0|iVBORw0KGg|/9j/|data:\w+/",
}


def sniff(path: Path) -> tuple[str, int]:
    """The type, and the offset at which the content starts."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if not head:
        raise EmptyFile("The file is empty. Check the path; with curl, write -F file=@scan.pdf.")
    if kind := _match(IMAGES, head):
        return kind, 0
    container = _match(CONTAINERS, head)
    if not container and (header := PDF_HEADER.search(head)):
        return "pdf", header.start()
    found = container or _match(LOOK_ALIKES, head) or "of no type that can be read"
    raise UnsupportedType(f"The file is {found}. Send a {ACCEPTED} file.")


def _match(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, sign in signatures.items() if re.match(sign, head, re.S)), None)
