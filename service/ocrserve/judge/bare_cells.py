"""Finds a tick or a short word that the model wrote into a cell with nothing in it.

No reader can rule those out: the line reader skips them, and a PDF may only draw them.
"""

from collections.abc import Iterable, Iterator

from ocrserve.boxes import height, overlap_across
from ocrserve.document import Box
from ocrserve.judge.grid import Grid
from ocrserve.judge.kinds import plain
from ocrserve.judge.passages import Passage
from ocrserve.judge.strips import Strips
from ocrserve.witness import Witness


def on_bare_paper(
    cells: Iterable[Passage], grid: Grid, witness: Witness
) -> Iterator[tuple[Passage, Box]]:
    """Each with its place. A dash or dots only say that the cell is empty."""
    # Any mark reaches its line's middle third, and the rules above and below do not.
    inset = min(map(height, grid.found.values())) / 3
    around = Strips((box, box) for box in (*witness.rules, *grid.columns))
    ink = witness.ink
    for cell in cells:
        if plain(cell.text).strip("-.") and (place := grid.place_of(cell)):
            top, bottom = place[1] + inset, place[3] - inset
            level = around.level_with((0, top, 1, bottom))
            others = [box for box in level if overlap_across(box, place) < 0]
            # A mark need not stand under its heading, so all up to the next rule or column counts.
            left = max((box[2] for box in others if box[2] < place[0]), default=0)
            right = min((box[0] for box in others if box[0] > place[2]), default=1)
            if ink.count([(left, top, right, bottom), *others]) == ink.count(others):
                yield cell, place
