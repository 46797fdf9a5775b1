"""The image that the model must read correctly before the service is ready.

Version drift has given gibberish, and text without spaces, from an engine that looked healthy.
"""

from PIL import Image, ImageDraw, ImageFont

LINES = ("The quick brown fox jumps over", "the lazy dog near the river bank.")
TEXT = " ".join(LINES)

_SIZE = (640, 480)
_CORNER = (60, 80)
_FONT_SIZE = 32
_LINE_GAP = 14


def draw() -> Image.Image:
    image = Image.new("RGB", _SIZE, "white")
    font = ImageFont.load_default(_FONT_SIZE)
    ImageDraw.Draw(image).text(_CORNER, "\n".join(LINES), "black", font, spacing=_LINE_GAP)
    return image


def is_read_in(text: str) -> bool:
    return TEXT.rstrip(".").casefold() in " ".join(text.casefold().split())
