"""Finds the print of one paragraph that the model wrote into another."""

from collections.abc import Mapping

from ocrserve.judge.passages import Passage, Printed
from ocrserve.judge.regions import Distance, Regions
from ocrserve.judge.strips import Strips


def strays(found_in: Mapping[Printed, Passage], regions: Regions) -> list[Printed]:
    """A box can be wrong, so it counts only if some of its text was found inside."""
    lines = {(word.line, text) for word, text in found_in.items() if text.cell is None}
    distances = {(line, text): regions.of[text].distance(line.box) for line, text in lines}
    boxed = {text for (_, text), distance in distances.items() if distance is Distance.INSIDE}
    boxes = Strips((box, text) for text in boxed for box in text.boxes)
    astray = {
        (line, text)
        for (line, text), distance in distances.items()
        if distance is Distance.FAR and text in boxed and boxes.holding(line.box)
    }
    return [word for word, text in found_in.items() if (word.line, text) in astray]
