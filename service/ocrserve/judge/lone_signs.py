"""Cells that hold only a sign, such as a tick or a dash, and so have no letters to align."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ocrserve.document import Origin
from ocrserve.judge.grid import Grid
from ocrserve.judge.kinds import plain
from ocrserve.judge.lost_rows import LostRow
from ocrserve.judge.passages import Passage
from ocrserve.similarity import letters
from ocrserve.witness import Line


def sign_has_moved(cells: Sequence[Passage], grid: Grid) -> bool:
    """One is written where none is printed, and the table's sign is printed in an empty cell."""
    printed = {
        cell: "".join(plain(line.text) for line in signs)
        for cell in cells
        if not cell.tokens and (signs := grid.signs_in(cell)) is not None
    }
    written = [cell for cell in printed if cell.text]
    # A PDF often has another character for a tick than the model.
    used = {sign for cell in written for sign in (plain(cell.text), printed[cell]) if sign}
    lost = any(sign in used for cell, sign in printed.items() if not cell.text)
    return lost and not all(printed[cell] for cell in written)


def lone_signs(cells: Sequence[Passage], grid: Grid) -> dict[Passage, Line]:
    """Those printed in cells that have no letters. A currency's sign belongs to an amount."""
    return {
        cell: signs[0]
        for cell in cells
        if not cell.tokens and (signs := grid.signs_in(cell)) and not signs[1:]
        if unicodedata.category(signs[0].text[0]) not in ("Sc", "Co")
    }


def usual_blanks(cells: Sequence[Passage]) -> dict[int, set[str]]:
    """By column, what stands for no value: its lone signs, or else nothing, if a cell is empty."""
    blanks: dict[int, set[str]] = defaultdict(set)
    for cell in cells:
        blanks[cell.place.column] |= set() if cell.tokens else {plain(cell.text)}
    return {column: (own - {""}) or own for column, own in blanks.items()}


def columns_of_signs(cells: Sequence[Passage]) -> set[int]:
    """Those with lone signs in most of their cells, and with no empty cell."""
    lead: Counter[int] = Counter()
    for cell in cells:
        lead[cell.place.column] += -1 if cell.tokens else 1
    return set(+lead) & full_columns(cells)


def full_columns(cells: Sequence[Passage]) -> set[int]:
    """Those with no empty cell."""
    with_gaps = {cell.place.column for cell in cells if not cell.text}
    return {cell.place.column for cell in cells} - with_gaps


def may_lack_a_sign(row: LostRow, blanks: Mapping[int, set[str]]) -> bool:
    """The line reader often misses or misreads one."""
    read: dict[int, str] = defaultdict(str)
    for column, line in zip(row.columns, row.lines, strict=True):
        read[column] += plain(line.text)
    return any(line.source is Origin.LINE_READER for line in row.lines) and any(
        not letters(read[column]) and read[column] not in own for column, own in blanks.items()
    )
