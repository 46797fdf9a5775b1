"""Which kind of Office file this is, from its bytes. A kind is named by its usual suffix."""

import zipfile
from pathlib import Path

import olefile

from ocrserve.errors import UnreadableDocument

_OOXML = "application/vnd.openxmlformats-officedocument"
_ODF = "application/vnd.oasis.opendocument"
MEDIA_TYPES = {
    "docx": f"{_OOXML}.wordprocessingml.document",
    "pptx": f"{_OOXML}.presentationml.presentation",
    "xlsx": f"{_OOXML}.spreadsheetml.sheet",
    "odt": f"{_ODF}.text",
    "odp": f"{_ODF}.presentation",
    "ods": f"{_ODF}.spreadsheet",
    "odg": f"{_ODF}.graphics",
    "doc": "application/msword",
    "ppt": "application/vnd.ms-powerpoint",
    "xls": "application/vnd.ms-excel",
    "rtf": "application/rtf",
}
_VARIANTS = "docm dotx dotm dot pptm ppsx ppsm potx pps pot xlsm xlsb xltx xlt ott otp ots"
SUFFIXES = frozenset(f".{suffix}" for suffix in [*MEDIA_TYPES, *_VARIANTS.split()])

_ZIP, _OLE, _RTF = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf"
_OOXML_FOLDERS = {"word": "docx", "ppt": "pptx", "xl": "xlsx"}
_OLE_STREAMS = {
    "WordDocument": "doc",
    "PowerPoint Document": "ppt",
    "Workbook": "xls",
    "Book": "xls",
}
_MEDIA_TYPE_BYTES = 100

PROTECTED = "The Office file has a password. Save it without one, or as a PDF, and send that."


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_RTF))


def may_be_office(path: Path) -> bool:
    """Reads a few bytes and parses nothing, so the service's own process may call it."""
    return _head(path).startswith((_ZIP, _OLE, _RTF))


def kind_of(path: Path) -> str | None:
    """None for any other file. It parses what a client sent, so it is for workers only."""
    head = _head(path)
    try:
        if head.startswith(_ZIP):
            return _zip_kind(path)
        if head.startswith(_OLE):
            return _ole_kind(path)
    except (zipfile.BadZipFile, OSError, RuntimeError):
        return None
    return "rtf" if head == _RTF else None


def _zip_kind(path: Path) -> str | None:
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        if "[Content_Types].xml" in names:
            folders = {name.partition("/")[0] for name in names}
            return next((kind for name, kind in _OOXML_FOLDERS.items() if name in folders), None)
        if "mimetype" not in names:
            return None
        with archive.open("mimetype") as file:
            stated = file.read(_MEDIA_TYPE_BYTES).decode("latin-1")
    # A template's type is the document's with an ending.
    return next((kind for kind, name in MEDIA_TYPES.items() if stated.startswith(name)), None)


def _ole_kind(path: Path) -> str | None:
    with path.open("rb") as file, olefile.OleFileIO(file) as storage:
        if storage.exists("EncryptedPackage"):
            raise UnreadableDocument(PROTECTED)
        return next((kind for name, kind in _OLE_STREAMS.items() if storage.exists(name)), None)
