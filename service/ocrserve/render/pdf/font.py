"""A font for invisible text in any script: every character has the same blank glyph."""

import struct
import unicodedata
from collections import Counter
from itertools import islice

from pikepdf import Dictionary, Name, Object, Pdf

ASCENT = 0.8
DESCENT = 0.2
_EM = 1000
_GLYPH_WIDTH = 500
_MAX_CODE = 0xFFFF
_CMAP_BLOCK = 100
_NAME = Name("/InvisibleText")
_SYMBOLIC = 4


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def is_right_to_left(text: str, otherwise: bool = False) -> bool:
    """By most of its letters; `otherwise` if that does not decide."""
    kinds = Counter(map(unicodedata.bidirectional, text))
    leftwards, rightwards = kinds["R"] + kinds["AL"], kinds["L"]
    return otherwise if leftwards == rightwards else leftwards > rightwards


def advance(text: str) -> float:
    """The text's width in this font, in ems. No letter is narrow, so that words may be squeezed."""
    wide = 0 if text.isascii() else sum(map(is_wide, text))
    return (len(text) + wide) * _GLYPH_WIDTH / _EM


class InvisibleFont:
    """Gives each character a code as it is first used; `finish` then describes them all."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self._codes = {"\N{REPLACEMENT CHARACTER}": 1}
        self.reference: Object = pdf.make_indirect(
            Dictionary(Type=Name.Font, Subtype=Name.Type0, BaseFont=_NAME)
        )

    def encode(self, text: str) -> str:
        """The text as a PDF string."""
        for character in text:
            if character not in self._codes and len(self._codes) < _MAX_CODE:
                self._codes[character] = len(self._codes) + 1
        return f"<{''.join(f'{self._codes.get(character, 1):04x}' for character in text)}>"

    def finish(self) -> None:
        pdf, top, bottom = self._pdf, round(ASCENT * _EM), -round(DESCENT * _EM)
        program = _truetype(top, bottom)
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=_NAME,
            Flags=_SYMBOLIC,
            FontBBox=[0, bottom, _GLYPH_WIDTH, top],
            ItalicAngle=0,
            Ascent=top,
            Descent=bottom,
            CapHeight=top,
            StemV=0,
            FontFile2=pdf.make_stream(program, Length1=len(program)),
        )
        glyphs = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=_NAME,
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=pdf.make_indirect(descriptor),
            CIDToGIDMap=pdf.make_stream(b"\0\0" + b"\0\1" * len(self._codes)),
            W=[1, [round(advance(character) * _EM) for character in self._codes]],
        )
        self.reference.Encoding = Name("/Identity-H")
        self.reference.DescendantFonts = [pdf.make_indirect(glyphs)]
        self.reference.ToUnicode = pdf.make_stream(self._to_unicode())

    def _to_unicode(self) -> bytes:
        pairs = (f"<{n:04x}> <{c.encode('utf-16-be').hex()}>" for c, n in self._codes.items())
        lines = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
        ]
        while block := list(islice(pairs, _CMAP_BLOCK)):
            lines += [f"{len(block)} beginbfchar", *block, "endbfchar"]
        lines.append("endcmap CMapName currentdict /CMap defineresource pop end end")
        return "\n".join(lines).encode()


def _truetype(top: int, bottom: int) -> bytes:
    """The tables that PDF requires of a TrueType font, for `.notdef` and one glyph.

    That glyph is a diagonal without area: it paints nothing, yet has the bounds by which PDFium
    selects text.
    """
    version, magic, on_curve = 0x10000, 0x5F0F3CF5, 1
    width, bounds = _GLYPH_WIDTH, (0, bottom, _GLYPH_WIDTH, top)
    outline = (1, 0, on_curve, on_curve, 0, width, bottom, top - bottom)
    glyph = struct.pack(">5h2H2B4h", 1, *bounds, *outline)
    tables = {
        b"glyf": glyph,
        b"head": struct.pack(">4I2H16x4h4xh4x", version, version, 0, magic, 1, _EM, *bounds, 2),
        b"hhea": struct.pack(">I2h2xH4x2h14xH", version, top, bottom, width, width, 1, 2),
        b"hmtx": struct.pack(">4H", width, 0, width, 0),
        b"loca": struct.pack(">3H", 0, 0, len(glyph) // 2),
        b"maxp": struct.pack(">I3H4xH16x", version, 2, 2, 1, 1),
    }
    directory = struct.pack(">I4H", version, len(tables), 64, 2, 16 * len(tables) - 64)
    start, body = len(directory) + 16 * len(tables), b""
    for tag, table in tables.items():
        padded = table + b"\0" * (-len(table) % 4)
        checksum = sum(struct.unpack(f">{len(padded) // 4}I", padded)) & 0xFFFFFFFF
        directory += struct.pack(">4s3I", tag, checksum, start + len(body), len(table))
        body += padded
    return directory + body
