"""Finds the cells that have print on both sides of one of their table's rules."""

from collections.abc import Iterator, Mapping, Sequence

from ocrserve.boxes import centre, height, union, width
from ocrserve.document import Box
from ocrserve.judge.passages import Passage, Printed
from ocrserve.judge.strips import Strips
from ocrserve.witness import Witness


def cells_across_rules(
    found: Mapping[Passage, Sequence[Printed]], witness: Witness
) -> Iterator[Passage]:
    def to_scale(box: Box) -> Box:
        return box[0] * witness.aspect, box[1], box[2] * witness.aspect, box[3]

    def transposed(box: Box) -> Box:
        left, top, right, bottom = to_scale(box)
        return top, left, bottom, right

    several = {cell: words for cell, words in found.items() if len(words) > 1}
    for plane in (to_scale, transposed) if several and witness.rules else ():
        level = Strips((o, o) for o in map(plane, witness.rules) if width(o) > height(o))
        for cell, words in several.items():
            boxes, line = [plane(word.box) for word in words], plane(words[0].line.box)
            em = min(width(line), height(line))
            if any(_parts(rule, boxes, em) for rule in level.level_with(union(boxes))):
                yield cell


def _parts(rule: Box, words: Sequence[Box], em: float) -> bool:
    """It passes between them, through none, and on beyond them, as an underline does not."""
    box, (_, middle) = union(words), centre(rule)
    if not (rule[0] < box[0] and box[2] < rule[2] and width(rule) > width(box) + em):
        return False
    offsets = [centre(word)[1] - middle for word in words]
    # A word's box has some room to spare, in which a close rule may lie.
    is_clear = all(4 * abs(offset) > height(w) for offset, w in zip(offsets, words, strict=True))
    return is_clear and min(offsets) < 0 < max(offsets)
