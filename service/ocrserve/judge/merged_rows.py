"""Finds printed rows that the model ran together, although each word is in its right column."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from ocrserve.judge.passages import Passage, Printed, key_of
from ocrserve.judge.rows import printed_rows
from ocrserve.witness import Line


def merged_labels(found: Mapping[Passage, Sequence[Printed]]) -> list[Passage]:
    """The cells that label more rows of amounts than they span. Amounts do not wrap."""
    parts: dict[Line, list[tuple[Passage, list[Printed]]]] = defaultdict(list)
    for cell, words in found.items():
        for line, run in groupby(words, key=lambda word: word.line):
            parts[line].append((cell, list(run)))
    rows = ([part for line in row for part in parts[line]] for row in printed_rows(parts))
    labels = Counter(filter(None, map(_label, rows)))
    return [cell for cell, count in labels.items() if count > cell.place.row_span]


def _label(row: list[tuple[Passage, list[Printed]]]) -> Passage | None:
    """The cell before the row's first amount. One in brackets may be the error of that above."""
    before = None
    for cell, words in row:
        if key_of(words).isdigit() and before:
            return None if words[0].text.startswith(("(", "[")) else before
        before = cell
    return None
