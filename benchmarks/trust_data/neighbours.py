"""Tables compared as ICDAR 2013 did: by which texts are next to each other."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby, pairwise
from operator import attrgetter

from ocrserve.document import Block
from ocrserve.similarity import letters
from ocrserve.table import cells_of


def neighbours(blocks: Iterable[Block]) -> Counter[tuple[str, str, str]]:
    """Each two cells that follow each other in a row or a column. Empty ones are skipped."""
    found: Counter[tuple[str, str, str]] = Counter()
    for block in blocks:
        cells = [cell for cell in cells_of(block) if letters(cell.text)]
        for line, step in (("row", "column"), ("column", "row")):
            for _, own in groupby(sorted(cells, key=attrgetter(line, step)), attrgetter(line)):
                found.update((line, letters(a.text), letters(b.text)) for a, b in pairwise(own))
    return found
