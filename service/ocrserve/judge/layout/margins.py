"""Tells a page's header and footer from its body."""

import re
from itertools import chain

from ocrserve.judge.layout.pieces import HEADING_SIZE, Piece, bands_of, gap_between

EDGE, SMALL_PRINT_ZONE, NUMBER_ZONE = 0.067, 0.11, 0.2
"""How far in, as a share of the page, margins reach: for any type (2 cm of A4), for type smaller
than the body's, and for a page number."""
MAX_SIZE = 0.025
"""Larger type, as a share of the height, means a cutting from a page, which has no margins."""
MAX_BANDS = 4
MIN_GAP = 0.9

_PAGE_NUMBER = re.compile(r"[-–— ]*(\d{1,4}|[ivx]{1,5})[-–— ]*|(page )?\d+ ?(of|/) ?\d+", re.I)


def split_margins(pieces: list[Piece], body: float) -> tuple[list[Piece], list[Piece], list[Piece]]:
    """The header, the body and the footer of a page whose lines are level."""
    bands = bands_of(pieces)
    head = _count(bands, body, top=True)
    end = len(bands) - _count(bands[head:][::-1], body, top=False)
    return list(chain(*bands[:head])), list(chain(*bands[head:end])), list(chain(*bands[end:]))


def _count(bands: list[list[Piece]], body: float, top: bool) -> int:
    """How many of these bands, from the edge inwards, lie in the margin."""

    def gap(index: int) -> float:
        outer, inner = bands[index : index + 2]
        return gap_between(outer, inner) if top else gap_between(inner, outer)

    count = 0
    for index, band in enumerate(bands[:MAX_BANDS]):
        depth = max(piece.bottom if top else 1 - piece.top for piece in band)
        number = len(band) == 1 and _PAGE_NUMBER.fullmatch(band[0].line.text) and index == count
        size = min(piece.size for piece in band)
        small = HEADING_SIZE * size < body
        zone = NUMBER_ZONE if number else SMALL_PRINT_ZONE if small else EDGE
        if depth > zone or size > MAX_SIZE or not (number or size < HEADING_SIZE * body):
            break
        if index + 1 == len(bands):
            return index + 1 if depth <= SMALL_PRINT_ZONE else count
        usual = gap(index + 1) if index + 2 < len(bands) and not number else 0
        # Inside a margin that is already set apart, type of the body's size is the body.
        apart = small or (gap(index) > usual and (number or not count))
        if apart and gap(index) >= MIN_GAP * body:
            count = index + 1
    return count
