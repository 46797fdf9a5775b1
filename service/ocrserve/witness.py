"""A page's words and their places, found without the model, as plain data.

Boxes are fractions of the upright, straightened page, which is what the model sees.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Protocol

from ocrserve.boxes import WHOLE_PAGE, gap, height, holds, union, width
from ocrserve.document import Box, Origin, Word
from ocrserve.similarity import WORD

UPWARDS, DOWNWARDS = 90, 270
"""The clockwise turns that make a sideways line level."""
CHARACTERS_PER_HEIGHT = 4
"""Along a line: twice what print has. With three, a recorded answer passed its token limit."""


@dataclass(frozen=True, slots=True)
class Line:
    """Words on one baseline with no wide gap between them: columns and cells are separate lines."""

    text: str
    """In reading order, with its spaces."""
    words: tuple[Word, ...]
    """All of `text`, as `similarity.split_words` parts it. Each has a box."""
    box: Box
    source: Origin
    trusted: bool = True
    """False where there is writing that this reader cannot vouch for, such as another script or a
    scrawl. `text` may then be wrong or empty, and never reaches a result."""
    maths: bool = False
    """Set in a mathematical font, in part or whole, so the order and the symbols are unreliable."""
    bold: bool = False
    scores: tuple[float, ...] = ()
    """From the line reader: for each word, the probability that it is right and whole."""
    turn: int = 0
    """From a text layer: `UPWARDS` or `DOWNWARDS` if the line runs sideways."""

    @property
    def is_label(self) -> bool:
        return self.text.endswith((":", "："))

    def length(self, aspect: float) -> float:
        """In line heights, whichever way it runs, on a page of this width over height."""
        short, long = sorted((width(self.box) * aspect, height(self.box)))
        return long / short if short else 0

    def most_characters(self, aspect: float) -> int:
        """What it could hold, if it cannot be read."""
        return len(self.text) if self.trusted else ceil(CHARACTERS_PER_HEIGHT * self.length(aspect))

    def __hash__(self) -> int:
        """Its place tells a line from the others, and is quick to hash."""
        return hash(self.box)


def part_of(line: Line, span: range) -> Line:
    """The line of only the words with these indices."""
    found, words = list(WORD.finditer(line.text)), line.words[span.start : span.stop]
    text = line.text[found[span[0]].start() : found[span[-1]].end()]
    box = union(word.box or line.box for word in words)
    scores = line.scores[span.start : span.stop]
    return replace(line, text=text, words=words, box=box, scores=scores)


def within(lines: Iterable[Line], box: Box) -> Iterator[Line]:
    """Of a line that runs across the box's edge, only the words inside."""
    for line in lines:
        if union([box, line.box]) == box:
            yield line
        elif not gap(box, line.box):
            inside = [at for at, word in enumerate(line.words) if holds(box, word.box or line.box)]
            if inside:
                yield part_of(line, range(inside[0], inside[-1] + 1))


class InkCounter(Protocol):
    def count(self, boxes: Iterable[Box]) -> int:
        """The small squares of the page that hold ink, among those that these boxes touch."""


@dataclass(frozen=True)
class Witness:
    lines: tuple[Line, ...]
    ink: InkCounter
    aspect: float
    """The page's width over its height."""
    area: Box = WHOLE_PAGE
    """The part of the page that this witness, and the reading held against it, cover."""
    complete: bool = True
    """False if there is ink that no reader has looked at."""
    rules: tuple[Box, ...] = ()
    """The page's level and upright rules, and the edges of its shaded areas."""
