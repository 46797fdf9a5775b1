"""Where a passage's words stand, in points from the top-left corner of the upright page.

Words keep the witness's boxes as far as extractors allow: those find a line only where its words
have one size and nearly one baseline, and a space only where there is a gap.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from bidi import get_display

from ocrserve import boxes
from ocrserve.document import Box
from ocrserve.render.pdf.font import ASCENT, advance, is_right_to_left
from ocrserve.render.pdf.passages import PdfToken

_LEADING = 1.25
_MAX_FILL_SIZE = 24.0
_LEAST = 0.01
"""No width or size is smaller, in points."""
_GAP = 0.2
"""The least gap that extractors take for a space, in ems."""
_MAX_SQUEEZE = 2.0
"""Extractors drop letters that are squeezed together more, so those are shrunk instead."""
_SAME_SIZE = 1.4
"""Lines within this factor of a passage's usual size take that size, to stay one paragraph."""
_MAX_DRIFT = 0.45
"""Extractors start a new line at a step of half an em."""
_MAX_LEVELLED_SLOPE = 0.1
"""Beyond about 6°, a level line would lie on other lines' print, so words keep their places."""


class TextRun(NamedTuple):
    text: str
    """In the order in which its characters stand, from the left."""
    x: float
    baseline: float
    width: float
    size: float
    spaced: bool


def place(tokens: Sequence[PdfToken], within: Sequence[Box]) -> list[TextRun]:
    """Every token. Those without a box go between their neighbours, or fill `within`."""
    leftwards = is_right_to_left("".join(token.text for token in tokens))
    if not any(token.box for token in tokens):
        filled = _spread(tokens, list(_even_lines(tokens, within)), leftwards)
        return list(_runs(_lines(filled, leftwards), leftwards))
    return [
        run
        for box, part in _by_box(tokens, within)
        for run in _runs(_lines(_with_gaps_filled(part, box, leftwards), leftwards), leftwards)
    ]


def _by_box(
    tokens: Sequence[PdfToken], within: Sequence[Box]
) -> Iterator[tuple[Box, list[PdfToken]]]:
    """Parts a paragraph that crosses columns. A token without a box stays with the one before."""
    latest = next(token.box for token in tokens if token.box)

    def nearest(token: PdfToken) -> Box:
        nonlocal latest
        latest = token.box or latest
        return min(within, key=lambda box: boxes.gap(box, latest))

    return ((box, list(part)) for box, part in groupby(tokens, nearest))


def _box(token: PdfToken) -> Box:
    assert token.box
    return token.box


def _ems(tokens: Sequence[PdfToken]) -> float:
    return sum(advance(token.text) + _GAP * token.spaced for token in tokens)


def _even_lines(tokens: Sequence[PdfToken], within: Sequence[Box]) -> Iterator[Box]:
    """As many lines as the text needs to fill the boxes."""
    size = max(math.sqrt(sum(map(boxes.area, within)) / (_ems(tokens) * _LEADING)), _LEAST)
    for left, top, right, bottom in within:
        count = min(max(round((bottom - top) / (size * _LEADING)), 1), len(tokens))
        pitch = (bottom - top) / count
        half = min(pitch / _LEADING, _MAX_FILL_SIZE) / 2
        for index in range(count):
            middle = top + (index + 0.5) * pitch
            yield left, middle - half, right, middle + half


def _with_gaps_filled(tokens: list[PdfToken], block: Box, leftwards: bool) -> list[PdfToken]:
    unplaced = groupby(range(len(tokens)), lambda index: tokens[index].box is None)
    for indices in [list(group) for lacking, group in unplaced if lacking]:
        start, end = indices[0], indices[-1] + 1
        before = tokens[start - 1].box if start else None
        after = tokens[end].box if end < len(tokens) else None
        room = _room(before, after, block, leftwards)
        if _MAX_SQUEEZE * sum(_width_in_ems(box) for box in room) < _ems(tokens[start:end]):
            # Too little: they share a neighbour's place.
            start, end = (start - 1, end) if before else (start, end + 1)
            room = _joined([before, *room] if before else [*room, _box(tokens[end - 1])])
        tokens[start:end] = _spread(tokens[start:end], room, leftwards)
    return tokens


def _width_in_ems(box: Box) -> float:
    return boxes.width(box) / max(boxes.height(box), _LEAST)


def _joined(strips: Sequence[Box]) -> list[Box]:
    joined = [strips[0]]
    for strip in strips[1:]:
        if boxes.on_one_baseline(joined[-1], strip):
            strip = boxes.union([joined.pop(), strip])
        joined.append(strip)
    return joined


def _room(before: Box | None, after: Box | None, block: Box, leftwards: bool) -> list[Box]:
    """The rest of one word's line, any whole lines below it, and the start of the other's."""
    if leftwards:
        flipped = _room(before and _flip(before), after and _flip(after), _flip(block), False)
        return [_flip(box) for box in flipped]
    if before and after and boxes.on_one_baseline(before, after):
        strips = [(before[2], before[1], after[0], before[3])]
    else:
        size = max(boxes.height(before or after or block), _LEAST)
        top, bottom = before[3] if before else block[1], after[1] if after else block[3]
        count = int((bottom - top) / size)
        edges = [top + (bottom - top) * index / count for index in range(count + 1) if count]
        strips = [
            *([(before[2], before[1], block[2], before[3])] if before else []),
            *(
                (block[0], (a + b - size) / 2, block[2], (a + b + size) / 2)
                for a, b in pairwise(edges)
            ),
            *([(block[0], after[1], after[0], after[3])] if after else []),
        ]
    return [strip for strip in strips if _width_in_ems(strip) > _GAP]


def _flip(box: Box) -> Box:
    return -box[2], box[1], -box[0], box[3]


def _spread(tokens: Sequence[PdfToken], strips: Sequence[Box], leftwards: bool) -> list[PdfToken]:
    """Gives each strip its share of the tokens, and each token its share of the strip."""
    scale = sum(map(boxes.width, strips)) / _ems(tokens)
    shares: list[list[PdfToken]] = [[] for _ in strips]
    index, used, room = 0, 0.0, boxes.width(strips[0])
    for token in tokens:
        wanted = _ems([token]) * scale
        while used + wanted / 2 > room and index + 1 < len(strips):
            index += 1
            room += boxes.width(strips[index])
        shares[index].append(token)
        used += wanted
    return [
        token
        for share, strip in zip(shares, strips, strict=True)
        for token in _along(share, strip, leftwards)
    ]


def _along(tokens: Sequence[PdfToken], strip: Box, leftwards: bool) -> list[PdfToken]:
    placed, (x, top, _, bottom) = list(tokens), strip
    em = boxes.width(strip) / _ems(tokens) if tokens else 0
    for index in _from_the_left(tokens, leftwards):
        end = x + em * _ems([tokens[index]])
        placed[index], x = tokens[index]._replace(box=(x, top, end, bottom)), end
    return placed


def _from_the_left(tokens: Sequence[PdfToken], leftwards: bool) -> list[int]:
    """A stretch of words in the other direction, such as a foreign name, keeps its own order."""
    stretches = groupby(
        range(len(tokens)), lambda index: is_right_to_left(tokens[index].text, leftwards)
    )
    ordered = [list(group)[:: -1 if backwards else 1] for backwards, group in stretches]
    return [index for group in ordered[:: -1 if leftwards else 1] for index in group]


def _lines(tokens: Sequence[PdfToken], leftwards: bool) -> list[list[PdfToken]]:
    lines = [[tokens[0]]]
    for before, token in pairwise(tokens):
        one, other = _box(before), _box(token)
        # On a tilted scan, a line's start may be level with the end of the line above.
        returns = (other[0] > one[0]) == leftwards and boxes.gap(one, other) > boxes.height(one)
        if returns or not boxes.on_one_baseline(one, other):
            lines.append([])
        lines[-1].append(token)
    return lines


def _slope(lines: Sequence[Sequence[PdfToken]]) -> float:
    """Of a tilted scan, from the ends of the longest line."""
    ends = (sorted(boxes.centre(_box(token)) for token in line) for line in lines)
    across, down = max((end[-1][0] - end[0][0], end[-1][1] - end[0][1]) for end in ends)
    return down / across if across else 0.0


def _runs(lines: Sequence[Sequence[PdfToken]], leftwards: bool) -> Iterator[TextRun]:
    slope = _slope(lines)
    # The box around a tilted word is taller than its print.
    sizes = [
        max(_LEAST, *(boxes.height(b) - abs(slope) * boxes.width(b) for b in map(_box, line)))
        for line in lines
    ]
    usual = statistics.median(sizes)
    extent = boxes.union(_box(token) for line in lines for token in line)
    middle = boxes.centre(extent)[0]
    for line, size in zip(lines, sizes, strict=True):
        size = usual if 1 / _SAME_SIZE < size / usual < _SAME_SIZE else size
        line = sorted(line, key=lambda token: boxes.centre(_box(token)))
        centres = [boxes.centre(_box(token)) for token in line]
        level = statistics.median(y - slope * (x - middle) for x, y in centres)
        steepest = _MAX_DRIFT * size / max(boxes.width(extent), _LEAST)
        drift = slope if abs(slope) > _MAX_LEVELLED_SLOPE else min(max(slope, -steepest), steepest)
        for token, following, (x, _) in zip(line, [*line[1:], None], centres, strict=True):
            baseline = level + drift * (x - middle) + (ASCENT - 0.5) * size
            yield _run(token, following, baseline, size, leftwards)


def _run(
    token: PdfToken, following: PdfToken | None, baseline: float, size: float, leftwards: bool
) -> TextRun:
    left, _, right, _ = _box(token)
    if following and token.spaced:
        right = max(min(right, _box(following)[0] - _GAP * size), (left + right) / 2)
    elif following and _box(following)[0] - right < size:
        right = _box(following)[0]
    width = max(right - left, _LEAST)
    text = token.text
    if not text.isascii() or leftwards:
        # A PDF holds Arabic and Hebrew as they stand on the page, and extractors turn them back.
        text = str(get_display(text, base_dir="R" if leftwards else "L"))
    size = min(size, _MAX_SQUEEZE * width / advance(text))
    return TextRun(text, left, baseline, width, size, token.spaced)
