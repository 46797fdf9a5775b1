"""Makes a column of Chinese or Japanese, laid on its side, look like a level line.

The recogniser reads characters that lie on their side, but skips small kana and punctuation.
"""

from itertools import pairwise

import cv2
import numpy as np

from ocrserve.lines.decoding import own_ink
from ocrserve.lines.models import HEIGHT

MARK = HEIGHT // 3
"""A punctuation mark fits in a square of this side."""
PITCHES = np.arange(0.95, 1.4, 0.003)
"""From one character to the next, over the height of the ink."""
OFF_CENTRE = 0.15


def lower_punctuation(image: np.ndarray) -> None:
    """Full stops and commas hang at the top right of their square. Sets them on the baseline."""
    ink = own_ink(image)
    starts, ends = np.flatnonzero(np.diff(ink.any(axis=0), prepend=0, append=0)).reshape(-1, 2).T
    following = np.append(starts[1:], image.shape[1] + MARK)
    for start, end, after in zip(starts, ends, following, strict=False):
        rows = np.flatnonzero(ink[:, start:end].any(axis=1))
        small = max(end - start, len(rows)) < MARK and rows[-1] < HEIGHT // 2
        if small and after - end >= MARK and 0 < start <= image.shape[1] - MARK:
            top, columns = max(rows[0] - 1, 0), slice(start - 1, start - 1 + MARK)
            mark = np.rot90(image[top : top + MARK, columns], -1).copy()
            image[:, columns] = np.median(image)
            shift = MARK - (rows[-1] - top + 2)
            image[-MARK - 2 : -2, columns] = np.roll(mark, -shift, axis=1)


def stood_upright(image: np.ndarray) -> np.ndarray:
    """A copy with each character turned in its own square."""
    ink = own_ink(image)
    rows, columns = (np.flatnonzero(ink.any(axis=axis)) for axis in (1, 0))
    upright = image.copy()
    if len(rows) < MARK:
        return upright
    top, bottom = np.quantile(np.nonzero(ink)[0], (0.003, 0.997)).astype(int).tolist()
    bottom += 1
    for start, end in pairwise(_cuts(ink.sum(axis=0), columns[0], columns[-1], bottom - top)):
        across, down = (np.flatnonzero(ink[:, start:end].any(axis=axis)) for axis in (0, 1))
        if not len(across):
            continue
        # Dashes, brackets and the lowered punctuation already lie as a level line has them.
        pitch = end - start
        dash = np.ptp(down) < MARK and np.ptp(across) > pitch / 2
        dash = dash and np.count_nonzero(np.diff(across) > 1) != 1  # In two parts: ：；！
        aside = abs((across[0] + across[-1]) / 2 / pitch - 0.5) > OFF_CENTRE
        if not dash and not (aside and np.ptp(across) < pitch / 2):
            spare = min(max((pitch - (bottom - top)) // 2, 0), top, HEIGHT - bottom)
            square = slice(top - spare, bottom + spare), slice(start, end)
            turned = np.rot90(image[square], -1)
            upright[square] = cv2.resize(turned, turned.shape)
    return upright


def _cuts(ink: np.ndarray, first: int, last: int, height: int) -> list[int]:
    """The characters stand at a fixed pitch: that whose cuts meet least ink."""
    pitches = PITCHES[:, None, None] * height
    starts = np.arange(first - height // 2, first + 1)[None, :, None]
    steps = np.arange(int((last - first) / height / PITCHES[0]) + 3)
    cuts = (starts + pitches * steps).astype(int)
    inside = (cuts > first) & (cuts < last)
    blurred = np.convolve(ink, (1, 2, 1), "same")
    met = (blurred[cuts.clip(0, len(ink) - 1)] * inside).sum(axis=2) / inside.sum(axis=2).clip(
        min=1
    )
    best = cuts[np.unravel_index(met.argmin(), met.shape)]
    return np.unique(best.clip(0, len(ink))).tolist()
