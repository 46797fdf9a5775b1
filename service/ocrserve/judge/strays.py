"""Finds the print of one paragraph that the model wrote into another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ocrserve.boxes import gap, height, holds, union
from ocrserve.document import Box
from ocrserve.judge.passages import Passage, Printed
from ocrserve.judge.strips import Strips
from ocrserve.witness import Line


def strays(found_in: Mapping[Printed, Passage]) -> list[Printed]:
    """They lie apart from their text, in another's box. A box counts only if it holds its text."""
    lines: dict[Passage, dict[Line, None]] = defaultdict(dict)
    for word, text in found_in.items():
        if text.cell is None:
            lines[text][word.line] = None
    boxed = [
        text
        for text, own in lines.items()
        if any(holds(box, line.box) for box in text.boxes for line in own)
    ]
    boxes = Strips((box, text) for text in boxed for box in text.boxes)
    astray = {
        (line, text)
        for text in boxed
        for line in _apart(lines[text], union(text.boxes))
        if boxes.holding(line.box)
    }
    return [word for word, text in found_in.items() if (word.line, text) in astray]


def _apart(lines: Iterable[Line], reach: Box) -> Iterator[Line]:
    """A box can miss the first or the last lines, but those adjoin the rest."""
    for line in sorted(lines, key=lambda line: gap(reach, line.box)):
        if gap(reach, line.box) > height(line.box):
            yield line
        else:
            reach = union([reach, line.box])
