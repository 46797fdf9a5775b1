"""A page's way through the line reader, as calls that other processes can make.

Strips and steps travel as one array for each page, since every array costs a system call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ocrserve.boxes import WHOLE_PAGE
from ocrserve.document import Box
from ocrserve.lines import assembly, detection, models
from ocrserve.lines.detection import DetectorInput, Strip
from ocrserve.lines.models import STEP, Steps
from ocrserve.witness import Line


@dataclass(frozen=True)
class Strips:
    """A page's strips, end to end."""

    pixels: np.ndarray
    widths: list[int]

    def images(self) -> list[np.ndarray]:
        edges = accumulate(self.widths, initial=0)
        return [self.pixels[:, start:end] for start, end in pairwise(edges)]


@dataclass(frozen=True)
class Cut:
    strips: Strips
    to_picture: np.ndarray
    places: list[int]


def frame(pixels: np.ndarray) -> DetectorInput | None:
    return detection.frame(detection.to_grey(pixels))


def cut(pixels: np.ndarray, odds: DetectorInput) -> Cut | None:
    """None if the detector found no line."""
    strips = detection.cut(detection.to_grey(pixels), odds)
    if not strips:
        return None
    images = [strip.image for strip in strips]
    packed = Strips(np.hstack(images), [image.shape[1] for image in images])
    return Cut(packed, np.stack([s.to_picture for s in strips]), [s.place for s in strips])


def detect_and_cut(pixels: np.ndarray) -> Cut | None:
    grey = detection.to_grey(pixels)
    framed = frame(grey)
    return cut(grey, framed.showing(models.detect(framed.image))) if framed else None


def recognise(strips: Strips) -> Steps:
    return end_to_end(models.recognise(strips.images()))


def end_to_end(steps: Sequence[Steps]) -> Steps:
    return Steps(*map(np.concatenate, zip(*steps, strict=True)))


def assemble(page: Cut, steps: Steps, shape: tuple[int, ...], box: Box) -> tuple[Line, ...]:
    strips = list(map(Strip, page.strips.images(), page.to_picture, page.places))
    edges = pairwise(accumulate((width // STEP for width in page.strips.widths), initial=0))
    each = [Steps(*(part[start:end] for part in steps)) for start, end in edges]
    return assembly.assemble(strips, each, shape, box)


def read_lines(pixels: np.ndarray, box: Box = WHOLE_PAGE) -> tuple[Line, ...]:
    """The lines in grey or RGB pixels that lie at `box` on their page, read in this thread."""
    page = detect_and_cut(pixels)
    return assemble(page, recognise(page.strips), pixels.shape, box) if page else ()
