"""Finds the cells that have print on both sides of one of their table's rules."""

from collections.abc import Iterator, Mapping, Sequence

from ocrserve.boxes import centre, height, union, width
from ocrserve.document import Box
from ocrserve.judge.passages import Passage, Printed, box_of
from ocrserve.judge.strips import Strips
from ocrserve.witness import Witness


def cells_across_rules(
    found: Mapping[Passage, Sequence[Printed]], witness: Witness
) -> Iterator[Passage]:
    def level(box: Box) -> Box:
        return box[0] * witness.aspect, box[1], box[2] * witness.aspect, box[3]

    def upright(box: Box) -> Box:
        return box[1], box[0] * witness.aspect, box[3], box[2] * witness.aspect

    for plane in (level, upright):
        rules = Strips((o, o) for o in map(plane, witness.rules) if width(o) > height(o))
        for cell, words in found.items() if witness.rules else ():
            if len(words) > 1:
                boxes = [plane(word.box) for word in words]
                em = min(height(words[0].line.box), width(level(words[0].line.box)))
                if any(_parts(rule, boxes, em) for rule in rules.level_with(plane(box_of(words)))):
                    yield cell


def _parts(rule: Box, words: Sequence[Box], em: float) -> bool:
    """An underline lies between two lines too, but ends with them."""
    box, (_, middle) = union(words), centre(rule)
    if not (rule[0] < box[0] and box[2] < rule[2] and width(rule) > width(box) + em):
        return False
    offsets = [centre(word)[1] - middle for word in words]
    is_clear = all(4 * abs(offset) > height(w) for offset, w in zip(offsets, words, strict=True))
    return is_clear and min(offsets) < 0 < max(offsets)
