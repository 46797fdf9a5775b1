"""Arithmetic on boxes: left, top, right, bottom."""

from collections.abc import Iterable

from ocrserve.document import Box

WHOLE_PAGE: Box = (0.0, 0.0, 1.0, 1.0)


def union(boxes: Iterable[Box]) -> Box:
    """The smallest box around these, of which there is at least one."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def width(box: Box) -> float:
    return box[2] - box[0]


def height(box: Box) -> float:
    return box[3] - box[1]


def area(box: Box) -> float:
    return width(box) * height(box)


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def holds(box: Box, other: Box) -> bool:
    """Whether the other's centre lies in the box."""
    x, y = centre(other)
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]


def overlap_across(one: Box, other: Box) -> float:
    """The width that two boxes share; the gap between them if negative."""
    return min(one[2], other[2]) - max(one[0], other[0])


def overlap_down(one: Box, other: Box) -> float:
    """The height that two boxes share; the gap between them if negative."""
    return min(one[3], other[3]) - max(one[1], other[1])


def gap(one: Box, other: Box) -> float:
    """How far apart two boxes are; 0 if they touch."""
    return max(-overlap_across(one, other), -overlap_down(one, other), 0.0)


def on_one_baseline(one: Box, other: Box) -> bool:
    return 2 * overlap_down(one, other) > min(height(one), height(other))


def grown(box: Box, across: float, down: float, within: Box = WHOLE_PAGE) -> Box:
    return (
        max(box[0] - across, within[0]),
        max(box[1] - down, within[1]),
        min(box[2] + across, within[2]),
        min(box[3] + down, within[3]),
    )
