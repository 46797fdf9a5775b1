"""Any decoded image to opaque 8-bit grey or RGB that shows what the file holds."""

import cv2
import numpy as np
from PIL import Image

from ocrserve.ingest.ink import CLEAR_CONTRAST, MAX_THRESHOLD, SURVEY_WIDTH

DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
USUAL_DEPTHS = (8, 10, 12, 14, 16)
WHITE, GREY, BLACK = 255, 128, 0
STROKE_SHARE = 1 / 25
"""Opaque shapes thinner than this share of the image are strokes; thicker ones are paper."""
NEGLIGIBLE_SHARE = 0.005


def flatten(image: Image.Image, white_is_zero: bool = False) -> Image.Image:
    """`white_is_zero` concerns deep grey images, which Pillow does not invert itself."""
    if image.mode in DEEP_MODES:
        image = _to_eight_bits(image, white_is_zero)
    if image.has_transparency_data:
        return _on_backdrop(image if image.mode == "RGBA" else image.convert("RGBA"))
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _to_eight_bits(image: Image.Image, white_is_zero: bool) -> Image.Image:
    """Scales by the depth that the values use: 12-bit data often sits in 16-bit samples."""
    stored = np.asarray(image)
    values = np.nan_to_num(stored.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= min(float(values.min()), 0)
    peak = float(values.max())
    ranges = [2**depth - 1 for depth in USUAL_DEPTHS]
    # Floats run from 0 to 1, with some overshoot after filtering.
    is_unit = peak < 2 and (image.mode == "F" or peak > 0)
    values *= WHITE / (1 if is_unit else next((top for top in ranges if peak <= top), peak))
    grey = cv2.convertScaleAbs(values)
    result = Image.fromarray(WHITE - grey if white_is_zero else grey)
    if isinstance(key := image.info.get("transparency"), int):
        result.putalpha(Image.fromarray(stored != key))
    return result


def _on_backdrop(image: Image.Image) -> Image.Image:
    alpha = image.getchannel("A")
    least, most = alpha.getextrema()
    if least == WHITE or most == 0:  # Some writers leave the whole channel at zero.
        return image.convert("RGB")
    result = Image.new("RGB", image.size, (_backdrop(image),) * 3)
    result.paste(image, mask=alpha)
    return result


def _backdrop(image: Image.Image) -> int:
    """White, unless that would hide strokes: then the shade that hides fewest."""
    step = max(1, min(image.size) // SURVEY_WIDTH)
    sample = image.resize((image.width // step, image.height // step), Image.Resampling.NEAREST)
    brightness = np.asarray(sample.convert("L"))
    alpha = np.asarray(sample.getchannel("A"))
    visible = alpha > min(CLEAR_CONTRAST, alpha.max() // 2)
    if not visible.any():
        return WHITE
    if brightness[visible].min() > WHITE - MAX_THRESHOLD:
        return BLACK
    width = max(3, int(min(max(sample.size), SURVEY_WIDTH) * STROKE_SHARE) | 1)
    kernel = np.ones((width, width), np.uint8)
    strokes = cv2.morphologyEx(visible.view(np.uint8), cv2.MORPH_TOPHAT, kernel).view(bool)
    shades = brightness[strokes].astype(np.int16)
    negligible = NEGLIGIBLE_SHARE * np.count_nonzero(visible)

    def hidden(shade: int) -> float:
        return max(float(np.count_nonzero(abs(shades - shade) < MAX_THRESHOLD)), negligible)

    return min((WHITE, BLACK, GREY), key=hidden)
