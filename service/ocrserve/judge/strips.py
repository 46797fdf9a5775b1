"""Things on a page, indexed by height, so that looking round a line does not visit them all."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from ocrserve.boxes import centre, height, holds, overlap_down, union
from ocrserve.document import Box

Item = TypeVar("Item")


class Strips(Generic[Item]):
    """Answers keep the order in which the items were given."""

    def __init__(self, items: Iterable[tuple[Box, Item]]) -> None:
        self._items = list(items)
        boxes = [box for box, _ in self._items]
        self._whole = union(boxes) if boxes else (0, 0, 0, 0)
        # A strip is as tall as the average item, so there are about as many entries as items.
        total = max(sum(map(height, boxes)), height(self._whole))
        self._scale = len(boxes) / total if total > 0 else 0
        self._strips: dict[int, list[int]] = defaultdict(list)
        for index, box in enumerate(boxes):
            for strip in self._spanned(box[1], box[3]):
                self._strips[strip].append(index)

    def holding(self, box: Box) -> list[Item]:
        """The items whose box has this one's centre."""
        _, middle = centre(box)
        return [item for own, item in self._between(middle, middle) if holds(own, box)]

    def within(self, box: Box) -> list[Item]:
        """The items whose centre lies in the box."""
        return [item for own, item in self._between(box[1], box[3]) if holds(box, own)]

    def level_with(self, box: Box) -> list[Item]:
        """The items that share some of the box's height, or touch it."""
        return [item for own, item in self._between(box[1], box[3]) if overlap_down(own, box) >= 0]

    def _between(self, top: float, bottom: float) -> Iterable[tuple[Box, Item]]:
        found = {at for strip in self._spanned(top, bottom) for at in self._strips.get(strip, ())}
        return map(self._items.__getitem__, sorted(found))

    def _spanned(self, top: float, bottom: float) -> range:
        _, first, _, last = self._whole
        top, bottom = max(top, first) - first, min(bottom, last) - first
        return range(int(top * self._scale), int(bottom * self._scale) + 1 if top <= bottom else 0)
