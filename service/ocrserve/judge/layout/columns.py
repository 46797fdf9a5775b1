"""Reading order: parts a page at the gutters between columns of text, but never inside a table."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from ocrserve.judge.layout.pieces import (
    MAX_HANG,
    MIN_ENTRIES,
    MIN_GUTTER,
    Piece,
    Row,
    bands_of,
    body_size,
    gap_between,
    rows_of,
)

MAX_DEPTH = 12
MAX_GUTTERS = 48
"""Only so many of a region's tallest gutters are examined."""
PROSE_SHARE = 0.25
"""Of a column's lines, at least this share wrap to the next."""
PAIRED_SHARE = 0.75
"""In a table, at least this share of one side's entries stand level with one on the other."""
LEVEL = 0.22
SECTION_GAP = 2
"""White across the whole region that is this tall may part two different layouts."""

Span = tuple[float, float]


@dataclass
class _Gutter:
    left: float
    right: float
    start: int
    end: int
    """It runs through the bands from `start` to before `end`."""


def regions_of(pieces: Sequence[Piece], tables: bool = True, depth: int = 0) -> list[list[Row]]:
    """Each region is a run of rows in one column. `tables` is False where there can be none."""
    bands = bands_of(pieces)
    chosen: list[_Gutter] = []
    for gutter in _gutters(bands, MIN_GUTTER * body_size(pieces)) if depth < MAX_DEPTH else ():
        _leave_out_tables(gutter, bands)
        free = all(gutter.end <= other.start or gutter.start >= other.end for other in chosen)
        if free and _parts_columns(*_sides(gutter, bands), tables):
            chosen.append(gutter)
    if not chosen:
        sections = _sections(bands) if depth < MAX_DEPTH else []
        inner = [regions_of(s, tables, depth + 1) for s in sections] if len(sections) > 1 else []
        if any(len(regions) > 1 for regions in inner):
            return list(chain(*inner))
        return [rows_of(pieces)] if pieces else []
    parts: list[list[Piece]] = []
    done = 0
    for gutter in sorted(chosen, key=lambda gutter: gutter.start):
        parts += [list(chain(*bands[done : gutter.start])), *_sides(gutter, bands)]
        done = gutter.end
    parts.append(list(chain(*bands[done:])))
    return [region for part in parts for region in regions_of(part, tables, depth + 1)]


def _apart(above: list[Piece], below: list[Piece]) -> bool:
    return gap_between(above, below) > SECTION_GAP * min(piece.size for piece in above)


def _sections(bands: list[list[Piece]]) -> list[list[Piece]]:
    sections: list[list[Piece]] = []
    for index, band in enumerate(bands):
        if not index or _apart(bands[index - 1], band):
            sections.append([])
        sections[-1] += band
    return sections


def covered(pieces: Sequence[Piece], bridge: float = 0) -> list[Span]:
    """The stretches of the width that these cover, joined across gaps of up to `bridge`."""
    spans: list[Span] = []
    for piece in sorted(pieces, key=lambda piece: piece.left):
        if spans and piece.left - spans[-1][1] <= bridge:
            spans[-1] = spans[-1][0], max(spans[-1][1], piece.right)
        else:
            spans.append((piece.left, piece.right))
    return spans


def _gutters(bands: list[list[Piece]], least: float) -> list[_Gutter]:
    """Upright strips of white with text on both sides, tallest first."""
    gaps = []
    for band in bands:
        spans = [(-math.inf, -math.inf), *covered(band, least), (math.inf, math.inf)]
        gaps.append([(before[1], after[0]) for before, after in pairwise(spans)])
    used: set[tuple[int, int]] = set()
    found = []
    for index, own in enumerate(gaps):
        for place in range(1, len(own) - 1):
            if (index, place) in used:
                continue
            gutter = _Gutter(*own[place], index, index + 1)
            while gutter.end < len(gaps) and (through := _narrow(gutter, gaps[gutter.end], least)):
                used.add((gutter.end, through - 1))
                gutter.end += 1
            while gutter.start and _narrow(gutter, gaps[gutter.start - 1], least):
                gutter.start -= 1
            found.append(gutter)
    heights = [min(piece.top for piece in band) for band in bands]
    depths = [max(piece.bottom for piece in band) for band in bands]
    found.sort(key=lambda gutter: heights[gutter.start] - depths[gutter.end - 1])
    return found[:MAX_GUTTERS]


def _narrow(gutter: _Gutter, gaps: list[Span], least: float) -> int:
    """Fits the gutter into one of a band's gaps. Gives that gap's number from 1, or else 0."""
    first = bisect_right(gaps, gutter.left, key=lambda gap: gap[1])
    last = bisect_left(gaps, gutter.right, key=lambda gap: gap[0])
    width, place = max(
        (
            (min(gaps[i][1], gutter.right) - max(gaps[i][0], gutter.left), i)
            for i in range(first, last)
        ),
        default=(0, 0),
    )
    if width < least:
        return 0
    gutter.left, gutter.right = max(gaps[place][0], gutter.left), min(gaps[place][1], gutter.right)
    return place + 1


def _sides(gutter: _Gutter, bands: list[list[Piece]]) -> tuple[list[Piece], list[Piece]]:
    sides: tuple[list[Piece], list[Piece]] = [], []
    for piece in chain(*bands[gutter.start : gutter.end]):
        sides[piece.right > gutter.left].append(piece)
    return sides


def _leave_out_tables(gutter: _Gutter, bands: list[list[Piece]]) -> None:
    """A table above or below two columns may happen to have a gap in line with their gutter."""
    prose = [
        index
        for index in range(gutter.start, gutter.end)
        if any(piece.wraps_to or piece.wrapped for piece in bands[index])
    ]

    def crosses(index: int) -> bool:
        entries = (piece for piece in bands[index] if not (piece.is_marker or piece.is_formula))
        before = [piece.right <= gutter.left for piece in entries]
        return len(before) >= MIN_ENTRIES and any(before) and not all(before)

    if prose:
        above = list(filter(crosses, range(gutter.start, prose[0])))
        below = list(filter(crosses, range(prose[-1] + 1, gutter.end)))
        # The gutter may reach through only one of the table's rows.
        rows_above = len(above) + _is_a_row(bands, gutter.start - 1)
        rows_below = len(below) + _is_a_row(bands, gutter.end)
        gutter.start = above[-1] + 1 if above and rows_above > 1 else gutter.start
        gutter.end = below[0] if below and rows_below > 1 else gutter.end
        # A lone line far below the columns is the heading of what follows them.
        last = gutter.end - 1
        if last > prose[-1] and len(bands[last]) == 1 and _apart(bands[last - 1], bands[last]):
            gutter.end = last


def _is_a_row(bands: list[list[Piece]], index: int) -> bool:
    entries = (p for p in bands[index] if not p.is_formula) if 0 <= index < len(bands) else ()
    return len(list(entries)) >= MIN_ENTRIES


def _parts_columns(before: list[Piece], after: list[Piece], tables: bool) -> bool:
    left, right = _facing(before, -1), _facing(after, 0)
    if not left or not right:
        return False
    if not tables:
        return min(len(left), len(right)) >= MIN_ENTRIES
    edge = min(piece.left for piece in after)
    hanging = sum(p.is_marker and edge - p.right < MAX_HANG * p.size for p in before)
    if _labels(left) or hanging > 1:
        return False
    # An invoice's totals are labels too, but stand below its items.
    bottom = max(piece.bottom for piece in before)
    beside = [piece for piece in right if piece.top < bottom]
    if _labels(beside) and not any(":" in piece.line.text for piece in before):
        return not _labels(before)  # An address beside an invoice's number and date.
    match _is_prose(left), _is_prose(right):
        case True, True:
            starts = [[piece for piece in side if not piece.wrapped] for side in (left, right)]
            fewer, more = sorted(starts, key=len)
            marks = [piece.middle for piece in fewer]
            return len(fewer) < MIN_ENTRIES or _share_level(more, marks) < PAIRED_SHARE
        case False, False:
            fewer, more = sorted((left, right), key=len)
            wordy = all(any(piece.long for piece in side) for side in (left, right))
            loose = _share_level(fewer, [piece.middle for piece in more]) < 1 - PAIRED_SHARE
            return wordy and loose and len(fewer) >= MIN_ENTRIES
    prose, other = (left, right) if _is_prose(left) else (right, left)
    return _share_level(other, _marks(prose, other)) < PAIRED_SHARE


def _facing(side: list[Piece], end: int) -> list[Piece]:
    """Of each row, the piece next to the gutter. A list's markers belong to their text."""
    pieces = [piece for piece in side if not piece.is_marker]
    if not pieces:
        return []
    left, right = covered(pieces)[end]
    return [row[end] for row in rows_of(p for p in pieces if left <= p.left <= right)]


def _labels(pieces: list[Piece]) -> bool:
    return 2 * sum(piece.line.is_label for piece in pieces) > len(pieces)


def _is_prose(pieces: list[Piece]) -> bool:
    return sum(piece.wraps_to is not None for piece in pieces) >= PROSE_SHARE * len(pieces)


def _marks(prose: list[Piece], other: list[Piece]) -> list[float]:
    """The heights at which a table would set the entries that belong to these paragraphs."""
    wordy = 2 * sum(piece.long for piece in other) > len(other)
    marks = [] if wordy else [piece.middle for piece in prose]
    for first in prose:
        if not first.wrapped:
            last = first
            while last.wraps_to:
                last = last.wraps_to
            marks += first.middle, (first.middle + last.middle) / 2
    return sorted(marks)


def _share_level(pieces: list[Piece], marks: list[float]) -> float:
    def has_mark(piece: Piece) -> bool:
        reach = LEVEL * piece.size
        return bisect_left(marks, piece.middle - reach) < bisect_right(marks, piece.middle + reach)

    return sum(map(has_mark, pieces)) / len(pieces)
