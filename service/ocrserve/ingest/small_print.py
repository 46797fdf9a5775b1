"""Sheets, such as drawings and newspapers, whose print the model could not read in one pass."""

import numpy as np

from ocrserve.ingest import files
from ocrserve.ingest.blank import is_word
from ocrserve.ingest.geometry import Region
from ocrserve.ingest.ink import Ink, find_lines
from ocrserve.ingest.raster import Source, Target
from ocrserve.ingest.upright import UprightPage
from ocrserve.lines import models

MOST_EMS, USUAL_EMS = 250, 110
"""Along the page: on A4, print of 3.4 points is too small, and is enlarged to 7.6."""
MIN_ZOOM, MAX_ZOOM = 1.7, 6


def magnification(source: Source, number: int, target: Target, page: UprightPage) -> float:
    """How many times larger the model must see the page; 1 for all but such sheets."""
    length, layer = max(page.picture.size), page.picture.layer
    available = min(page.picture.full_scale * length / target.side, MAX_ZOOM)
    if available < MIN_ZOOM:
        return 1
    if layer and page.typeset:
        ems = layer.glyphs.em[layer.shown & ~layer.microscopic]
        em = float(np.median(ems)) if len(ems) else length
    elif page.ink.glyphs[1] * page.ink.step * MOST_EMS < length:
        em = _line_height(source, number, page, available * target.side / length)
    else:
        return 1
    return min(length / em / USUAL_EMS, available) if em * MOST_EMS < length else 1


def _line_height(source: Source, number: int, page: UprightPage, zoom: float) -> float:
    """From a close-up of the middle of the ink, since grain and dust look like small print too."""
    size = page.picture.size
    rows, columns = np.nonzero(page.ink.glyphs[0])
    if not len(rows):
        return max(size)
    height, width = page.ink.mask.shape
    places = np.c_[columns / width, rows / height]
    x, y = places[abs(places - np.median(places, axis=0)).sum(axis=1).argmin()].tolist()
    reach = 1 / MAX_ZOOM / 2
    box = page.rotation.back(page.tilt.back((x - reach, y - reach, x + reach, y + reach)))
    larger = round(size[0] * zoom), round(size[1] * zoom)
    close_up = files.opened(source).region(number, larger, Region.of(box, larger))
    close_up = close_up.rotate(-page.rotation.degrees - page.tilt.degrees, expand=True)
    lines, _ = find_lines(Ink(np.asarray(close_up), step=1))
    if not any(is_word(models.read(crop)) for crop in lines.crops(3, models.RECOGNISER_ASPECT)):
        return max(size)
    return float(np.median(lines.boxes[:, 3] - lines.boxes[:, 1])) / zoom
