"""Where lost print belongs among the model's blocks, whose own order stays."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ocrserve.boxes import centre, gap, height, union
from ocrserve.document import Block, BlockType, Box
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.strips import Strips
from ocrserve.witness import Line

_MARGINS = (BlockType.HEADER, BlockType.FOOTER)


class Order:
    def __init__(self, alignment: Alignment) -> None:
        self._blocks, self._lines = alignment.blocks, alignment.witness.lines
        self._rank, self._runs_leftwards = alignment.rank, alignment.runs_leftwards
        self._lost = Strips((line.box, line) for line in alignment.lost_lines)
        self._maths = Strips((line.box, line) for line in self._lines if line.maths)
        # Lines that a box alone gave to a block show nothing: a model's boxes can drift.
        self._owners = {
            self._rank[word.line]: token.passage.block
            for token, match in alignment.matches.items()
            for word in match.words
            if not token.maths and self._blocks[token.passage.block].type not in _MARGINS
        }
        self._ranks = sorted(self._owners)
        self._printed: dict[int, list[Box]] = defaultdict(list)
        for passage, own in alignment.lines.items():
            self._printed[passage.block] += (line.box for line in own)
        self._formulas = [i for i, b in enumerate(self._blocks) if b.type is BlockType.FORMULA]

    def may_be_a_formula(self, line: Line) -> bool:
        """The model wrote one between the texts that are printed before and after this line."""
        if not (line.trusted or self._maths.level_with(line.box)):
            return False
        before, after = self._neighbours(line)
        at = bisect_left(self._formulas, before)
        return at < len(self._formulas) and self._formulas[at] < after

    def merged(self, mended: list[list[Block]], added: list[Block]) -> list[Block]:
        """`mended` has what stands for each of the model's blocks."""
        before: dict[int, list[Block]] = defaultdict(list)
        before[0] += (block for block in added if block.type is BlockType.HEADER)
        for group in _touching([block for block in added if block.type not in _MARGINS]):
            before[self._by_witness(group) or self._by_columns(group)] += group
        before[len(mended)] += (block for block in added if block.type is BlockType.FOOTER)
        return [block for at, own in enumerate([*mended, []]) for block in (*before[at], *own)]

    def _neighbours(self, line: Line) -> tuple[int, int]:
        at = bisect_left(self._ranks, self._rank[line])
        before = self._owners[self._ranks[at - 1]] if at else -1
        return before, self._owners[self._ranks[at]] if at < len(self._ranks) else len(self._blocks)

    def _by_witness(self, group: Sequence[Block]) -> int | None:
        """The witness can mistake columns, but is believed where both readers go row by row."""
        places = {self._neighbours(own) for b in group for own in self._lost.within(b.boxes[0])}
        if len(places) != 1 or not self._goes_row_by_row:
            return None
        before, after = places.pop()
        if after != before + 1 or not (self._printed[before] and self._printed[after]):
            return None
        _, top, _, bottom = union(block.boxes[0] for block in group)
        downwards = self._printed[before][0][1] < bottom and top < union(self._printed[after])[3]
        return after if downwards else None

    def _by_columns(self, group: Sequence[Block]) -> int:
        """It follows what is above it in its column, and then the columns before its own."""
        box = union(block.boxes[0] for block in group)
        indices, (left, top, right, bottom) = self._body
        in_column = (left < box[2]) & (right > box[0])
        above = top + bottom < 2 * centre(box)[1]
        start = int(np.flatnonzero(in_column & above).max(initial=-1)) + 1
        stop = start + int(np.flatnonzero((in_column & ~above)[start:]).min(initial=len(top)))
        precedes = left > box[0] if self._runs_leftwards else left < box[0]
        # A block that spans both it and another shows that these two are not in separate columns.
        if start:
            precedes |= (bottom < box[1]) & (left < right[start - 1]) & (right > left[start - 1])
        if stop < len(top):
            precedes &= (top < box[3]) | (right <= left[stop]) | (left >= right[stop])
        count = start + int(np.flatnonzero(precedes[start:stop]).max(initial=-1)) + 1
        if count:
            return indices[count - 1] + 1
        body = (at for at, block in enumerate(self._blocks) if block.type is not BlockType.HEADER)
        return next(body, len(self._blocks))

    @cached_property
    def _body(self) -> tuple[list[int], np.ndarray]:
        """The blocks whose place is known, and their four edges."""
        boxes = {
            index: union(own)
            for index, block in enumerate(self._blocks)
            if block.type not in _MARGINS and (own := self._printed[index] or block.boxes)
        }
        return list(boxes), np.array(list(boxes.values())).reshape(-1, 4).T

    @cached_property
    def _goes_row_by_row(self) -> bool:
        """The model never goes back up the page, as it would to another column."""
        _, (_, top, _, bottom) = self._body
        return bool((bottom[1:] > top[:-1]).all())


def _touching(blocks: list[Block]) -> Iterator[list[Block]]:
    """Pieces of one paragraph, with less than a line between them, must not be parted."""
    group: list[Block] = []
    for block in blocks:
        line = min((height(word.box) for word in block.words if word.box), default=0)
        if group and gap(group[-1].boxes[0], block.boxes[0]) > line:
            yield group
            group = []
        group.append(block)
    if group:
        yield group
