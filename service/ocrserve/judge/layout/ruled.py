"""Reads the tables whose rules enclose each cell, however many lines it has."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, product

from ocrserve.boxes import area, centre, height, union, width
from ocrserve.document import Box, Cell, Word
from ocrserve.judge.layout.columns import PAIRED_SHARE, SECTION_GAP
from ocrserve.judge.layout.lattice import Lattice, Span, lattices
from ocrserve.judge.layout.pieces import (
    MAX_HANG,
    MIN_ENTRIES,
    MIN_GUTTER,
    Piece,
    Plane,
    body_size,
    rows_of,
)
from ocrserve.judge.layout.tables import MAX_LONE_ROWS, MIN_FILLED, is_split
from ocrserve.judge.layout.text import Vocabulary, joined
from ocrserve.judge.strips import Strips
from ocrserve.similarity import is_value, letters
from ocrserve.witness import part_of

Contents = Mapping[Span, list[Piece]]
"""Of the cells that have text."""


@dataclass(eq=False, slots=True)
class RuledTable(Piece):
    """In the reading order it stands as one line, so that no gutter parts its columns."""

    contents: Contents = field(default_factory=dict)

    def cells(self, vocabulary: Vocabulary) -> tuple[tuple[Cell, ...], tuple[Word, ...]]:
        """A row or a column in which no text starts is left out."""
        rows, columns = map(sorted, _starts(self.contents))
        # Beside a stack of values, such as an invoice's totals, each label keeps its line.
        stacked = {span.top for span, pieces in self.contents.items() if _are_values(pieces)}
        empty = set(product(range(len(rows)), range(len(columns))))
        cells: list[Cell] = []
        words: list[Word] = []
        for span, pieces in sorted(self.contents.items()):
            top, bottom = bisect_left(rows, span.top), bisect_left(rows, span.bottom)
            left, right = bisect_left(columns, span.left), bisect_left(columns, span.right)
            runs = rows_of(pieces) if span.top in stacked else [list(chain(*rows_of(pieces)))]
            texts = [joined((piece.line for piece in run), vocabulary) for run in runs]
            text, box = "\n".join(text for text, _ in texts), union(p.line.box for p in pieces)
            cells.append(Cell(top, left, bottom - top, right - left, text, box))
            words += (word for _, own in texts for word in own)
            empty.difference_update(Span(top, left, bottom, right).places())
        return (*cells, *(Cell(*place) for place in empty)), tuple(words)


def with_ruled_tables(pieces: list[Piece], rules: Sequence[Box], plane: Plane) -> list[Piece]:
    """Each such table takes the place of its pieces."""
    if not (pieces and rules):
        return pieces
    em = body_size(pieces)
    placed = Strips((plane(piece.line.box), piece) for piece in pieces)
    clear = [rule for rule in map(plane, rules) if not _is_an_underline(rule, placed, em)]
    found = [lattice for lattice in lattices(clear, MIN_GUTTER * em) if lattice.rows >= MIN_ENTRIES]
    found.sort(key=lambda lattice: -area(lattice.box))  # A piece is the smallest one's.
    enclosed = {piece: lattice for lattice in found for piece in placed.within(lattice.box)}
    tables: list[Piece] = []
    parted: dict[Piece, list[Piece]] = {}
    taken: set[Piece] = set()
    for lattice in found:
        inside = (piece for piece in placed.within(lattice.box) if enclosed[piece] is lattice)
        parts = {piece: list(_parts(piece, lattice, plane)) for piece in inside}
        if not _is_a_table(contents := _contents(chain(*parts.values()), lattice)):
            continue
        own = list(chain(*contents.values()))
        left, top, right, bottom = union(plane(piece.line.box) for piece in own)
        near = placed.level_with((left, top - SECTION_GAP * em, right, bottom + SECTION_GAP * em))
        if not _goes_on(contents, [piece for piece in near if piece not in enclosed], lattice):
            line = replace(own[0].line, text="", words=())
            tables.append(RuledTable(line, left, top, right, top + em, contents=contents))
            parted |= {piece: [part for _, part in each] for piece, each in parts.items()}
            taken.update(own)
    rest = (part for piece in pieces for part in parted.get(piece, [piece]) if part not in taken)
    return [*rest, *tables]


def _is_an_underline(rule: Box, placed: Strips[Piece], em: float) -> bool:
    """Or the feet of a word's letters. In a narrow cell, either could pass for its rule."""
    lines = placed.holding(rule) if width(rule) > height(rule) else ()
    return any(width(rule) < piece.width + em for piece in lines)


def _parts(piece: Piece, lattice: Lattice, plane: Plane) -> Iterator[tuple[Span, Piece]]:
    """The cells of narrow columns can come as one line."""
    line = piece.line
    spans = [lattice.cell_at(*centre(plane(word.box or line.box))) for word in line.words]
    if len(set(spans)) < 2:
        yield lattice.cell_at(*centre(plane(line.box))), piece
        return
    for span, run in groupby(range(len(spans)), spans.__getitem__):
        indices = list(run)
        part = part_of(line, range(indices[0], indices[-1] + 1))
        left, _, right, _ = plane(part.box)
        yield span, Piece(part, left, piece.top, right, piece.bottom)


def _contents(parts: Iterable[tuple[Span, Piece]], lattice: Lattice) -> Contents:
    """Without a caption or a note that shares the table's frame, or a page in that frame."""
    enclosed: dict[Span, list[Piece]] = defaultdict(list)
    for span, piece in parts:
        enclosed[span].append(piece)
    enclosed.pop(lattice.whole, None)
    contents: dict[Span, list[Piece]] = defaultdict(list)
    for span, pieces in enclosed.items():
        lacks_rules = _lacks_rules(pieces, lattice)
        for piece in pieces:
            row, column = _place(piece, lattice)
            contents[Span(row, column, row + 1, column + 1) if lacks_rules else span].append(piece)
    columns = [span.left for span in contents]
    first, last = min(columns, default=0), max(columns, default=0)
    cells = [span for span in contents if span.left > first or span.right <= last]
    top, bottom = min((o.top for o in cells), default=0), max((o.bottom for o in cells), default=0)
    return {span: own for span, own in contents.items() if top <= span.top < bottom}


def _place(piece: Piece, lattice: Lattice) -> tuple[int, int]:
    return lattice.place_at((piece.left + piece.right) / 2, piece.middle)


def _lacks_rules(cell: list[Piece], lattice: Lattice) -> bool:
    """It has an entry in each of several rows or columns, and so does not span them."""
    ends = [{lattice.place_at(x, p.middle) for x in (p.left, p.right)} for p in cell]
    # Where each cell has its own border, that of a low row is too short to be seen as a rule.
    rows, columns = map(set, zip(*chain(*ends), strict=True))
    if len(rows) == 1 < len(columns) and all(len(own) == 1 for own in ends):
        return True
    places = {_place(piece, lattice) for piece in cell if not piece.line.text[0].islower()}
    return 2 * len(places) > len(cell) and len(places) > (1 if _are_values(cell) else MIN_ENTRIES)


def _are_values(cell: list[Piece]) -> bool:
    """Several. One in brackets may be the error of another, and one with a comma goes on."""
    texts = (piece.line.text for piece in cell)
    keys = [letters(text) for text in texts if text[0] not in "([" and text[-1] != ","]
    return sum(map(is_value, keys)) == sum(map(bool, keys)) > 1


def _starts(contents: Contents) -> tuple[Counter[int], Counter[int]]:
    """How many cells start in each row, and in each column."""
    return Counter(span.top for span in contents), Counter(span.left for span in contents)


def _is_a_table(contents: Contents) -> bool:
    """A drawing has rules too, as has a page of columns. A table may rule off only its headings."""
    rows, columns = _starts(contents)
    places = [place for span in contents for place in span.places()]
    crowded: Counter[int] = Counter()
    for span, pieces in contents.items():
        crowded[span.left] += len(pieces) * (1 if _is_crowded(pieces) else -1)
    # In a newspaper, every column has running text.
    wordy = {span.left for span, pieces in contents.items() if len(pieces) > MAX_LONE_ROWS}
    return (
        len(rows) >= MIN_ENTRIES
        and all(sum(count > 1 for count in starts.values()) > 1 for starts in (rows, columns))
        and any(count > 1 and column not in wordy for column, count in columns.items())
        and len(contents) >= MIN_FILLED * len(rows) * len(columns)
        and len(set(places)) == len(places)
        and max(crowded.values()) <= 0
    )


def _is_crowded(cell: list[Piece]) -> bool:
    """It holds what may be several rows or columns."""
    rows = rows_of(piece for piece in cell if letters(piece.line.text))
    # An item's number stands close to its text. A date can look like one.
    split = sum(is_split(r) or r[-1].left - r[0].right > MAX_HANG * r[0].size for r in rows)
    return _are_values(cell) or 2 * split > len(rows)


def _goes_on(contents: Contents, near: list[Piece], lattice: Lattice) -> bool:
    """Print outside it lines up with it. The rules may take in only headings, or only values."""
    left, top, right, bottom = lattice.box
    beyond = rows_of(piece for piece in near if left < piece.right and piece.left < right)
    if any(len({_place(piece, lattice)[1] for piece in row}) >= MIN_ENTRIES for row in beyond):
        return True
    beside = (p for p in near if top < p.middle < bottom and not (p.wrapped or p.wraps_to))
    rows = {_place(piece, lattice)[0] for piece in beside}
    return len(rows) >= max(MIN_ENTRIES, PAIRED_SHARE * len(_starts(contents)[0]))
