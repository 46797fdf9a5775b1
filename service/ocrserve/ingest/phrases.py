"""A few of a PDF's glyphs, read from the page's picture to check the text that they claim."""

import numpy as np

from ocrserve.ingest.glyphs import ASCENT, DESCENT, Glyphs
from ocrserve.ingest.ink import line_crop
from ocrserve.lines import models

SPOT_GLYPHS = 10


def phrase_around(glyphs: Glyphs, place: int) -> Glyphs:
    """The glyph and its neighbours on the line, from left to right."""
    near = glyphs[max(place - SPOT_GLYPHS // 2, 0) : place + SPOT_GLYPHS // 2]
    across, down = abs(near.origin[:, :2] - glyphs.origin[place, :2]).T / glyphs.em[place]
    near = near[(down < DESCENT) & (across <= SPOT_GLYPHS / 2)]
    return near[np.argsort(near.origin[:, 0], kind="stable")]


def read_phrase(phrase: Glyphs, grey: np.ndarray) -> str:
    top = (phrase.origin[:, 1] - ASCENT * phrase.em).min()
    box = (phrase.outline[:, 0].min(), top, *phrase.outline[:, 2:].max(axis=0))
    crop = line_crop(grey, tuple(max(round(edge), 0) for edge in box), 2 * SPOT_GLYPHS)
    return models.read(crop).text
