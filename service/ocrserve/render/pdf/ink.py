"""Where the lines of text are in a part of a page, by projecting its ink. All in pixels."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Numbers = NDArray[np.int_]
Rect = tuple[int, int, int, int]

SPACE, WORD_GAP = 0.3, 0.2
"""The usual and the least gap between words, in line heights."""
OTHER_SIZE = 1.5
"""A line this much higher than its neighbours is in a larger type."""
_PAGE_ASPECT = 1.5
_MIN_CONTRAST = 30
_MIN_LINE_HEIGHT = 4
_MARGIN_X, _MARGIN_Y = 0.003, 0.008
"""How far, as a share of the page, ink may reach beyond a model's box."""
_RULE_LENGTH = 0.05
"""A straight stroke longer than this share of the page is a rule, not a letter."""
_SLOPES = sorted(np.linspace(-0.09, 0.09, 37), key=abs)
_SLOPE_SAMPLE = 3000
_SLOPE_GAIN = 1.05
_VALLEY = 0.2
"""Lines that touch are parted where the ink thins to this share of both their peaks."""
_SLIVER = 0.45
"""A band lower than this share of the usual one holds accents, or a neighbour's descenders."""
_BODY, _ABOVE_BASE = 0.35, 0.7
"""The baseline is where the ink falls below this share of its peak, but at least this far down."""
_GUTTER, _MIN_COLUMN = 0.012, 0.2
_MAX_CUTS = 6


@dataclass(frozen=True)
class Line:
    baseline: float
    """At x = 0; the line descends from there by `slope`."""
    height: float
    slope: float
    marks: tuple[tuple[float, float], ...]
    """Where each stretch of ink starts and ends, from left to right."""

    @cached_property
    def gaps(self) -> list[float]:
        return [after[0] - before[1] for before, after in pairwise(self.marks)]

    @cached_property
    def length(self) -> float:
        """Without what justification and columns add to the spaces."""
        stretch = sum(max(gap - SPACE * self.height, 0) for gap in self.gaps)
        return self.marks[-1][1] - self.marks[0][0] - stretch


def page_side(page: Pixels) -> float:
    """The length by which to judge sizes: the longer side, but a page's for a long strip."""
    return min(max(page.shape), page.shape[1] * _PAGE_ASPECT)


def find_lines(page: Pixels, box: Rect) -> list[Line]:
    """The lines whose middle lies in the box, from the top."""
    left, top, right, bottom = box
    side = page_side(page)
    reach_x, reach_y = round(side * _MARGIN_X), round(side * _MARGIN_Y)
    x0, y0 = max(left - reach_x, 0), max(top - reach_y, 0)
    mask = ink_mask(page[y0 : bottom + reach_y, x0 : right + reach_x])
    ys, xs = np.nonzero(_without_rules(mask, round(side * _RULE_LENGTH)))
    if not len(xs):
        return []
    xs, ys = xs + x0, ys + y0
    slope = _slope(xs, ys)
    rows = np.rint(ys - xs * slope).astype(int)
    first = int(rows.min())
    profile = np.bincount(rows - first)
    lines = []
    for start, end in _bands(profile):
        columns = xs[(rows >= first + start) & (rows < first + end)]
        marks = _runs(np.bincount(columns) > 0)
        middle = first + (start + end) / 2 + slope * (marks[0][0] + marks[-1][1]) / 2
        if top <= middle <= bottom:
            band = profile[start:end]
            above = max(np.flatnonzero(band > _BODY * band.max())[-1] + 1, len(band) * _ABOVE_BASE)
            lines.append(Line(float(first + start + above), end - start, slope, tuple(marks)))
    return lines


def ink_mask(pixels: Pixels) -> Mask:
    """What differs clearly from the paper, be it darker or lighter."""
    if not pixels.size:
        return np.zeros(pixels.shape, bool)
    shades = np.cumsum(np.bincount(pixels[::2, ::2].ravel()))
    darkest, paper, lightest = np.searchsorted(shades, shades[-1] * np.array([0.002, 0.5, 0.998]))
    if paper - darkest >= lightest - paper:
        return pixels < paper - max((paper - darkest) * 0.4, _MIN_CONTRAST)
    return pixels > paper + max((lightest - paper) * 0.4, _MIN_CONTRAST)


def find_columns(mask: Mask, box: Rect, cuts: int = _MAX_CUTS) -> list[Rect]:
    """The inked parts of the box in reading order: cut at gutters, else at the widest gap."""
    left, top, right, bottom = box
    part, side = mask[top:bottom, left:right], mask.shape[1]
    across, down = _runs(part.sum(axis=0) > 0), _runs(part.sum(axis=1) > 0)
    if not across:
        return []
    halves: tuple[Rect, ...] = ()
    for (_, end), (start, _) in pairwise(across):
        narrowest = min(end - across[0][0], across[-1][1] - start)
        if start - end > _GUTTER * side and narrowest > _MIN_COLUMN * side and len(down) > 2:
            halves = (left, top, left + end, bottom), (left + start, top, right, bottom)
            break
    if not halves and len(down) > 1:
        (_, end), (start, _) = max(pairwise(down), key=lambda gap: gap[1][0] - gap[0][1])
        halves = (left, top, right, top + end), (left, top + start, right, bottom)
    if halves and cuts:
        return [column for half in halves for column in find_columns(mask, half, cuts - 1)]
    return [(left + across[0][0], top + down[0][0], left + across[-1][1], top + down[-1][1])]


def _runs(flags: Mask) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _without_rules(mask: Mask, length: int) -> Mask:
    """Borders and underlines would join lines and words."""
    cleaned = mask.copy()
    for source, target in ((mask, cleaned), (mask.T, cleaned.T)):
        # A short table's borders are shorter than a rule, but cross nearly all of it.
        longest = max(min(length, source.shape[1] * 0.75), length / 2)
        for index in np.flatnonzero(source.sum(axis=1) > longest):
            edges = np.flatnonzero(np.diff(source[index], prepend=False, append=False))
            spans = edges.reshape(-1, 2)
            for start, end in spans[spans[:, 1] - spans[:, 0] > longest]:
                target[max(index - 1, 0) : index + 2, start:end] = False
    return cleaned


def _slope(xs: Numbers, ys: Numbers) -> float:
    """The skew at which the ink piles up in the fewest rows."""
    step = len(xs) // _SLOPE_SAMPLE + 1
    xs, ys = xs[::step], ys[::step]
    scores = []
    for slope in _SLOPES:
        rows = np.rint(ys - xs * slope).astype(int)
        scores.append(int(np.square(np.bincount(rows - rows.min())).sum()))
    best = int(np.argmax(scores))
    return float(_SLOPES[best]) if scores[best] > scores[0] * _SLOPE_GAIN else 0.0


def _bands(profile: Numbers) -> list[tuple[int, int]]:
    pending, bands = _runs(profile > 0), []
    while pending:
        start, end = pending.pop()
        part = profile[start:end]
        peaks = np.minimum(np.maximum.accumulate(part), np.maximum.accumulate(part[::-1])[::-1])
        depths = (part / peaks)[_MIN_LINE_HEIGHT:-_MIN_LINE_HEIGHT]
        if len(depths) and depths.min() < _VALLEY:
            cut = start + _MIN_LINE_HEIGHT + int(depths.argmin())
            pending += [(start, cut), (cut, end)]
        else:
            bands.append((start, end))
    bands.sort(key=lambda band: band[1] - band[0])
    ink = np.cumsum([profile[start:end].sum() for start, end in bands])
    start, end = bands[int(np.searchsorted(ink, ink[-1] / 2))]
    lowest = max((end - start) * _SLIVER, _MIN_LINE_HEIGHT)
    return sorted(band for band in bands if band[1] - band[0] >= lowest)
