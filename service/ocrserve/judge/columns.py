"""The column in which each of a table's cells is printed, whichever one the model wrote it in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from ocrserve.boxes import overlap_across, width
from ocrserve.document import Box
from ocrserve.judge.passages import Passage, key_of


def open_alike(cells: Iterable[Passage]) -> bool:
    """One heading is the start of another, as `No.` is of `No. of`, and so fits both prints."""
    headings = sorted([token.key for token in cell.tokens] for cell in cells if not cell.place.row)
    return any(other[: len(one)] == one for one, other in pairwise(headings))


def printed_columns(found: Mapping[Passage, Box], column_count: int) -> dict[Passage, int]:
    """Cells that are printed above one another share the column of their heading."""
    filled = Counter(cell.place.row for cell in found)
    plain = [
        cell
        for cell in found
        if cell.place.column_span == 1
        # Words that have a row to themselves are a subheading, wherever they are set.
        and (filled[cell.place.row] > 1 or column_count == 1 or key_of(cell.tokens).isdigit())
    ]
    top = min((cell.place.row for cell in plain), default=0)
    headings = {cell for cell in plain if cell.place.row == top}
    if any(cell.is_a_value for cell in headings):
        headings = set()
    stacks = list(_stacks(plain, found))
    steps = [other[0].place.column - one[0].place.column for one, other in pairwise(stacks)]
    if sum(step < 0 for step in steps) > sum(step > 0 for step in steps):
        stacks.reverse()  # The table runs from right to left.
    written = [next((c.place.column for c in stack if c in headings), None) for stack in stacks]
    in_order = iter(sorted(column for column in written if column is not None))
    headed = [None if column is None else next(in_order) for column in written]
    columns = [
        Counter(cell.place.column for cell in stack).most_common(1)[0][0]
        if heading is None
        else heading
        for stack, heading in zip(stacks, headed, strict=True)
    ]
    for index, column in enumerate(columns):
        if headed[index] is None:
            least = max((c for c in headed[:index] if c is not None), default=0)
            most = min((c for c in headed[index:] if c is not None), default=column_count)
            columns[index] = min(max(column, least), most)
        # Two printed columns were written as one, and the one beside it left empty.
        if index and not headings and column == columns[index - 1]:
            if column + 1 < column_count and column + 1 not in columns:
                columns[index] += 1
            elif column and column - 1 not in columns:
                columns[index - 1] -= 1
    printed: dict[Passage, int] = {}
    for stack, column in zip(stacks, columns, strict=True):
        # Two cells of one row: something wide has joined two columns, so this tells nothing.
        telling = len({cell.place.row for cell in stack}) == len(stack)
        printed |= {cell: column if telling else cell.place.column for cell in stack}
    return printed


def _stacks(cells: list[Passage], found: Mapping[Passage, Box]) -> Iterator[list[Passage]]:
    stack: list[Passage] = []
    reach: Box = (0, 0, 0, 0)
    for cell in sorted(cells, key=lambda cell: found[cell][0]):
        box = found[cell]
        # The line reader's box of a word may take in some of the space after it.
        if stack and 4 * overlap_across(reach, box) <= min(width(reach), width(box)):
            yield stack
            stack = []
        stack.append(cell)
        reach = max(reach, box, key=lambda each: each[2])
    if stack:
        yield stack
