"""How printed lines lie beside and under each other."""

from collections.abc import Iterable, Mapping

from ocrserve.boxes import centre, height, on_one_baseline, overlap_across, overlap_down
from ocrserve.document import Box
from ocrserve.witness import Line

LINE_GAP = 1.3
"""In line heights. A wider gap has room for another line."""


def printed_rows(lines: Iterable[Line]) -> list[list[Line]]:
    """The lines on each baseline, from the top and from the left."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: centre(line.box)[1]):
        if rows and on_one_baseline(rows[-1][0].box, line.box):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda line: line.box[0]) for row in rows]


def reaches_into(box: Box, row: Box) -> bool:
    return 4 * overlap_down(row, box) > height(box)


def sticks_out_of(box: Box, row: Box) -> bool:
    return 4 * (height(box) - overlap_down(row, box)) > height(box)


def lines_under(lines: Iterable[Line]) -> dict[Line, Line]:
    """For each line, that on which its paragraph or cell could go on."""
    ordered = sorted(lines, key=lambda line: line.box[1])
    under = {}
    for index, line in enumerate(ordered):
        for other in map(ordered.__getitem__, range(index + 1, len(ordered))):
            if _is_far_below(line, other):
                break
            if overlap_across(line.box, other.box) > 0:
                under[line] = other
                break
    return under


def skips_a_line(one: Line, other: Line, under: Mapping[Line, Line]) -> bool:
    """Another line lies between them, or there is room for one."""
    between = one in under and one.box[3] < centre(under[one].box)[1] < other.box[1]
    return overlap_across(one.box, other.box) > 0 and (between or _is_far_below(one, other))


def _is_far_below(one: Line, other: Line) -> bool:
    return other.box[1] - one.box[3] > LINE_GAP * max(height(one.box), height(other.box))
