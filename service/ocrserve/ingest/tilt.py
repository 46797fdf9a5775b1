"""How far a scan's lines are from level."""

import numpy as np

from ocrserve.ingest.ink import Ink

MIN_TILT = 0.5
"""In degrees. Less is not worth the blur of resampling."""
POINTS = 10_000
CLEAR_LEAD = 1.5
"""How much sharper the lines must be than at a typical angle, and than with the page as it is."""
FINE_BANDS = 3
"""To each coarse one. Short lines need these to show a slight tilt. Handwriting blurs them."""


def find_tilt(ink: Ink) -> float:
    """The clockwise turn, within 45 degrees, that lays the lines along one of the page's sides.

    Seen along its lines, a page's print falls into sharp bands.
    """
    mask, size = ink.glyphs
    places = np.flatnonzero(mask.view(bool))
    if len(places) < POINTS / 10:
        return 0.0  # A word or two have no reliable direction.
    random = np.random.default_rng(0)
    places = random.choice(places, min(len(places), POINTS), replace=False)
    # Without the jitter, the grid of pixels would itself form bands.
    points = np.stack(np.divmod(places, mask.shape[1])) + random.random((2, len(places)))
    points = (points / (size / 2)).astype(np.float32)

    angles = np.arange(-45, 135, 2 * MIN_TILT)
    coarse = _sharpness(points, angles)
    if coarse.max() < CLEAR_LEAD * np.median(coarse):
        return 0.0
    angles = angles[coarse.argmax()] + np.linspace(-2 * MIN_TILT, 2 * MIN_TILT, 21)
    return _clear_tilt(points * FINE_BANDS, angles) or _clear_tilt(points, angles)


def _clear_tilt(points: np.ndarray, angles: np.ndarray) -> float:
    sharpness = _sharpness(points, angles)
    angle = float(angles[sharpness.argmax()])
    level = round(angle / 90) * 90
    (as_it_is,) = _sharpness(points, np.array([level]))
    is_clear = abs(angle - level) >= MIN_TILT and sharpness.max() >= CLEAR_LEAD * as_it_is
    return round(angle - level, 1) if is_clear else 0.0


def _sharpness(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    directions = np.c_[np.cos(np.radians(angles)), np.sin(np.radians(angles))].astype(np.float32)
    offset = 2 * points.max()
    counts = (np.bincount((each @ points + offset).astype(np.intp)) for each in directions)
    # The sum of the squared steps from band to band, and from the last to nothing.
    return np.array([2 * (c @ c - c[1:] @ c[:-1]) - c[0] ** 2 for c in counts])
