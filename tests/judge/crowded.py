"""Pages of any number of lines, read in each of the ways that make the judge search."""

import random
from dataclasses import replace

from ocrserve.document import Word
from ocrserve.witness import Witness
from tests.judge.printed import LEADING, TOP, grid, paragraph, table, text

LINES, WORDS = 5, 8
TO_GREEK = {ord("a") + at: ord("α") + at for at in range(26)}


class _NoSpareInk:
    def count(self, boxes):
        return 0


def _witness(groups):
    return Witness(tuple(line for group in groups for line in group), _NoSpareInk(), aspect=0.7)


def _squeezed(groups, rows):
    """So many rows, in small enough type to fit the page."""
    scale = (1 - 2 * TOP) / (rows * LEADING)

    def box(own):
        left, top, right, bottom = own
        return left * scale, TOP + (top - TOP) * scale, right * scale, TOP + (bottom - TOP) * scale

    def line(own):
        words = tuple(Word(word.text, box(word.box)) for word in own.words)
        return replace(own, box=box(own.box), words=words)

    return [[line(own) for own in group] for group in groups]


def _word(rng):
    return "".join(rng.choices("etaoinshrdlu", k=rng.randint(3, 9)))


def _sentence(rng):
    return " ".join(_word(rng) for _ in range(WORDS))


FAULTS = {
    "right": lambda texts, rng: texts,
    "misread": lambda texts, rng: [f"{each[:20]}x{each[20:]}" for each in texts],
    "lines lost": lambda texts, rng: texts[::2],
    "lines doubled": lambda texts, rng: [each for each in texts for _ in range(2)],
    "blocks lost": lambda texts, rng: texts if rng.random() < 0.5 else [],
    "unlike": lambda texts, rng: [_sentence(rng) for _ in texts],
}


def prose(count, fault, boxes=True, lines=LINES):
    rng = random.Random(0)
    starts = range(0, count + count // lines, lines + 1)
    groups = [paragraph([_sentence(rng) for _ in range(lines)], row) for row in starts]
    groups = _squeezed(groups, starts.stop)
    written = [FAULTS[fault]([line.text for line in group], rng) for group in groups]
    pairs = zip(written, groups, strict=True)
    return [text(" ".join(own), over * boxes) for own, over in pairs if own], _witness(groups)


def tables(count, fault, boxes=True, rows=LINES):
    rng = random.Random(0)

    def row():
        return [_word(rng), _word(rng), str(rng.randrange(10**5)), str(rng.randrange(20))]

    cells = [[row() for _ in range(rows)] for _ in range(count // (4 * rows))]
    pitch = 1.5 * (rows + 3)
    groups = _squeezed([grid(own, at * pitch) for at, own in enumerate(cells)], len(cells) * pitch)
    step = 2 if fault == "rows lost" else 1
    if fault == "misread":
        cells = [[[*own[:2], f"{own[2]}7", own[3]] for own in each] for each in cells]
    elif fault == "unlike":
        cells = [[[_word(rng).translate(TO_GREEK)] * 4 for _ in each] for each in cells]
    pairs = zip(cells, groups, strict=True)
    return [table(own[::step], over * boxes) for own, over in pairs], _witness(groups)
