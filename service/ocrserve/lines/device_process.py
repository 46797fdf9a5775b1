"""The calls that the service makes to the one process that holds the line reader's device."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ocrserve.errors import PageError
from ocrserve.lines import models, stages
from ocrserve.lines.models import Steps
from ocrserve.lines.stages import Strips

if TYPE_CHECKING:
    from ocrserve.lines.device import Networks

FAILED = "line_reader_failed"
SAMPLE = ("Invoice 2048-7315 is due on 9 March", "Total: 61,970.35", "Quick brown foxes jump")
SAMPLE_SHAPE = 256, 512
"""One of the device's own shapes, so that both sides get the same input."""
MAX_MAP_DIFFERENCE, MAX_ODDS_DIFFERENCE = 0.002, 0.02
"""Means over the sample. fp16 on an H100 gave 0.00001 and 0.0004."""


@cache
def _networks(device: str) -> "Networks":
    from ocrserve.lines.device import Networks  # The service's own process needs no torch for it.

    networks = Networks(device)
    networks.warm_up()
    return networks


def check(device: str) -> str | None:
    """Loads the networks. Says why they cannot be used, if they fail or differ from the CPU's."""
    try:
        return _difference(_networks(device))
    except Exception as error:
        return _describe(error)


def run(
    device: str, images: Sequence[np.ndarray], pages: Sequence[Strips]
) -> tuple[list[np.ndarray], list[Steps]]:
    """The detector's map for each image, and the recogniser's steps for each page's strips."""
    try:
        networks = _networks(device)
        steps = iter(networks.recognise([image for page in pages for image in page.images()]))
        maps = networks.detect(images)
    except Exception as error:
        raise PageError(FAILED, _describe(error)) from error
    return maps, [stages.end_to_end(list(islice(steps, len(page.widths)))) for page in pages]


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


def _difference(networks: "Networks") -> str | None:
    sample = np.full(SAMPLE_SHAPE, 255, np.uint8)
    for row, text in enumerate(SAMPLE, 1):
        cv2.putText(
            sample, text, (20, 60 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0,), 2, cv2.LINE_AA
        )
    (odds,) = networks.detect([sample])
    if cv2.absdiff(odds, models.detect(sample)).mean() > MAX_MAP_DIFFERENCE * 255:
        return "its detector's result differs from the CPU's"
    strips = [sample[60 * row - 32 : 60 * row + 16] for row in range(1, len(SAMPLE) + 1)]
    for ours, theirs in zip(networks.recognise(strips), models.recognise(strips), strict=True):
        close = np.abs(ours.odds - theirs.odds).mean() <= MAX_ODDS_DIFFERENCE
        if not close or models.text_of(ours) != models.text_of(theirs):
            return "its recogniser's result differs from the CPU's"
    return None
