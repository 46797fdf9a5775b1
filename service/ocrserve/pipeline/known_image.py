"""The page that the model must read correctly before the service is ready.

Version drift has given gibberish, and text without spaces, from an engine that looked healthy.
The page is A4, so the model sees it in tiles, as it does real pages. Its lines cross from one
column of tiles into the next, and each paragraph lies in another row.
"""

import re

from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import LCSseq

TITLE = "Notes from the valley"
PARAGRAPHS = (
    (
        "The quick brown fox jumps over the lazy dog near the river bank.",
        "Nobody in the village remembers when the old bridge was built.",
    ),
    (
        "Every morning a farmer walks to the market with fresh bread,",
        "and returns before noon to feed the horses and mend the fence.",
    ),
    ("In winter the road is closed, so letters arrive only once a week.",),
)
LINES = (TITLE, *(line for paragraph in PARAGRAPHS for line in paragraph))
TEXT = " ".join(LINES)
MOST_SLIPS = 6
"""Words that may be wrong; two joined words are two. The shortest line of a paragraph has 11."""

_SIZE = (1191, 1684)  # A4 at 144 dpi
_LEFT, _TITLE_TOP, _PARAGRAPH_TOPS = 130, 140, (240, 640, 1160)
_TITLE_SIZE, _FONT_SIZE, _LINE_GAP = 40, 26, 12


def draw() -> Image.Image:
    image = Image.new("RGB", _SIZE, "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(_FONT_SIZE)
    pen.text((_LEFT, _TITLE_TOP), TITLE, "black", ImageFont.load_default(_TITLE_SIZE))
    for top, lines in zip(_PARAGRAPH_TOPS, PARAGRAPHS, strict=True):
        pen.text((_LEFT, top), "\n".join(lines), "black", font, spacing=_LINE_GAP)
    return image


def _words(text: str) -> list[str]:
    """Only white space parts words; punctuation and markup are ignored."""
    return re.sub(r"[^\w\s]", "", text.casefold()).split()


def is_read_in(text: str) -> bool:
    """The page's words, in order and but for a few slips, in a text at most twice as long."""
    wanted, found = _words(TEXT), _words(text)
    slips = len(wanted) - LCSseq.similarity(wanted, found)
    return slips <= MOST_SLIPS and len(found) <= 2 * len(wanted)
