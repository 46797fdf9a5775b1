"""Gives a passage, and a place in it, to each printed word that the reading lacks."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel

from ocrserve.boxes import (
    area,
    gap,
    grown,
    height,
    holds,
    on_one_baseline,
    overlap_across,
    overlap_down,
    union,
)
from ocrserve.document import Block, BlockType, Box
from ocrserve.judge.columns import open_alike
from ocrserve.judge.grid import Grid, stretches
from ocrserve.judge.kinds import LEAST_LIKENESS, is_misread_sign
from ocrserve.judge.leftovers import Leftovers
from ocrserve.judge.lone_signs import lone_signs, sign_has_moved
from ocrserve.judge.lost_rows import LostRow
from ocrserve.judge.passages import Match, Passage, Printed, Token, box_of, key_of
from ocrserve.judge.placing import Placer
from ocrserve.judge.prose import Prose
from ocrserve.judge.regions import Regions
from ocrserve.judge.sharing import Sharing
from ocrserve.judge.strips import Strips
from ocrserve.witness import Line

_WORDLESS = (BlockType.FORMULA, BlockType.FIGURE)
"""Their print is matched with no words, and so could pass for rows of a table beside them."""


class Move(NamedTuple):
    home: Passage
    """The cell in whose place the text is printed."""
    words: list[Printed]


class Housing:
    def __init__(
        self,
        blocks: Sequence[Block],
        passages: Sequence[Passage],
        words: Mapping[Line, list[Printed]],
        placer: Placer,
        matches: Mapping[Token, Match],
        rules: Sequence[Box],
    ) -> None:
        self._blocks, self._passages, self._words = blocks, passages, words
        self._spots, self._matches = placer.spots, matches
        self._rules = Strips((rule, rule) for rule in rules)
        self._users = Counter(block.boxes for block in blocks)
        self._matched: dict[Passage, list[Token]] = {}
        self._wordless = Strips(
            (box, block) for block in blocks if block.type in _WORDLESS for box in block.boxes
        )
        self.homes: dict[Printed, tuple[Passage, float]] = {
            word: (placer.token_at(offset).passage, offset) for word, offset in placer.spots.items()
        }
        """Each word's passage, and its place among the reading's keys."""
        self.lines: dict[Passage, list[Line]] = defaultdict(list)
        self.lost_lines: list[Line] = []
        self.lost_rows: dict[int, list[LostRow]] = {}
        self.lone_signs: dict[Passage, Line] = {}
        self.grids: dict[int, Grid] = {}
        self.moves: dict[int, dict[Passage, Move]] = {}
        self.broken_tables: set[int] = set()

    def house(self, regions: Regions, leftovers: Leftovers) -> None:
        homeless = [
            line
            for line, words in self._words.items()
            if (words or not line.trusted) and not any(word in self.homes for word in words)
        ]
        placed = [
            words for words in self._words.values() if not self.homes.keys().isdisjoint(words)
        ]
        found = {cell: box_of(words) for cell, words in self.cell_words.items()}
        parts = stretches(homeless)
        left = {line: rank for rank, line in enumerate(homeless)}
        for block, group in groupby(self._passages, key=lambda passage: passage.block):
            cells = list(group)
            if any(cell in found for cell in cells):
                self.grids[block] = grid = Grid(cells, found, regions, self._signs)
                extent = self._extent(grid)
                near = parts.level_with(union([grid.box, *extent]))
                lines = sorted(
                    (o for part in near for o in part if o in left), key=left.__getitem__
                )
                for line in self._house_in_table(grid, extent, lines):
                    del left[line]
        for words in placed:
            self._house_beside(words)
        self._house_in_text(list(left), leftovers)

    def _differs(self, passage: Passage) -> bool:
        return any(token not in self._matches for token in passage.tokens)

    @cached_property
    def cell_words(self) -> dict[Passage, list[Printed]]:
        return {p: words for p in self._passages if p.cell and (words := self._matched_words(p))}

    def _matched_words(self, passage: Passage) -> list[Printed]:
        matches = dict.fromkeys(filter(None, map(self._matches.get, passage.tokens)))
        own = (match for match in matches if match.tokens[0].passage is match.tokens[-1].passage)
        words = [word for match in own for word in match.words]
        # A part of a cell can match illegible print by chance.
        by_chance = not any(word.line.trusted for word in words) and self._differs(passage)
        return [] if by_chance else words

    def _own_boxes(self, block: int) -> tuple[Box, ...]:
        """A box that several blocks share says nothing of any one of them."""
        boxes = self._blocks[block].boxes
        return () if self._users[boxes] > 1 else boxes

    def _extent(self, grid: Grid) -> list[Box]:
        """Its boxes, unless they miss most of its print, and the rules between its columns."""
        boxes = [box for box in self._own_boxes(grid.block) if grid.lies_in(box)]
        left, _, right, _ = grid.box
        inner = (r for r in self._rules.level_with(grid.box) if left < r[0] and r[2] < right)
        return boxes + [r for r in inner if 2 * overlap_down(r, grid.box) > height(grid.box)]

    def _house_in_table(self, grid: Grid, extent: list[Box], lines: list[Line]) -> list[Line]:
        """Returns the lines that it took."""
        cells = grid.cells
        free = [o for o in lines if holds(grid.box, o.box) or not self._wordless.holding(o.box)]
        own = grid.lines_within(free, extent)
        differing = set(filter(self._differs, cells))
        homes, lost = Sharing(grid, own, self._rules).share_out(differing)
        arrivals = [
            (line, cell) for line, cell in homes if not (cell and is_misread_sign(line, cell.text))
        ]
        settled = {cell: box for cell, box in grid.found.items() if cell not in differing}
        if grid.misplaced or sign_has_moved(cells, grid) or self._collide(arrivals, settled, grid):
            self.broken_tables.add(grid.block)
            self.lines[cells[0]] += own
            if grid.misplaced and (moves := self._moves(grid)):
                self.moves[grid.block] = moves
        else:
            self.lost_rows[grid.block] = lost
            self.lone_signs |= lone_signs(cells, grid)
            for line, home in arrivals:
                if home:
                    self._house(self._words[line], home)
            for line, home in homes:
                self.lines[home or cells[0]].append(line)
        return own

    def _collide(
        self, arrivals: list[tuple[Line, Passage | None]], settled: dict[Passage, Box], grid: Grid
    ) -> bool:
        """Whether print that stands apart would have to share a cell, or would have none."""
        return any(
            self._words[line] and line.trusted and not line.maths
            for line, cell in arrivals
            if cell is None
            or (
                cell in settled
                and (
                    on_one_baseline(settled[cell], line.box)
                    or grid.is_an_amount(line)
                    or cell.place.row_span > 1
                )
            )
        )

    def _moves(self, grid: Grid) -> dict[Passage, Move]:
        """None unless each misplaced cell has a place of its own to go to."""
        # Nothing is moved on the word of cells that may have found the wrong print.
        is_maths = any(w.line.maths for cell in grid.misplaced for w in self.cell_words[cell])
        if is_maths or open_alike(grid.misplaced):
            return {}
        moves = {
            cell: Move(home, self.cell_words[cell])
            for cell in grid.misplaced
            for box in [grid.found[cell]]
            if (home := grid.cell_at(grid.row_at(box), box))
        }
        free = {move.home for move in moves.values()} - (grid.found.keys() - moves.keys())
        return moves if len(free) == len(grid.misplaced) else {}

    def _house(self, words: Sequence[Printed], passage: Passage) -> None:
        """After the last of the passage's words that is printed before them."""
        if not words:
            return
        if passage not in self._matched:
            self._matched[passage] = [token for token in passage.tokens if token in self._matches]
        tokens, box = self._matched[passage], words[0].box
        at = bisect_left(
            tokens, True, key=lambda token: not _precedes(self._matches[token].words[-1].box, box)
        )
        self.homes.update(dict.fromkeys(words, (passage, tokens[at - 1].offset + 1 if at else -1)))

    def _house_beside(self, words: list[Printed]) -> None:
        """The rest of a line goes next to the words of it that were found."""
        passage, position = next(self.homes[word] for word in words if word in self.homes)
        for word in words:
            if word in self.homes:
                passage, position = self.homes[word]
                position += len(word.key) if word in self._spots else 0
                continue
            grid = self.grids.get(passage.block)
            cell = grid.cell_at(grid.row_at(word.box), word.box) if grid else None
            # A formula's print matches no words, and can reach towards the next column.
            is_open = cell and (self._differs(cell) or not (cell.text or passage.has_formula))
            if cell and is_open and cell is not passage:
                self._house([word], cell)
            else:
                self.homes[word] = passage, position
        for home in dict.fromkeys(self.homes[word][0] for word in words):
            self.lines[home].append(words[0].line)

    def _house_in_text(self, lines: list[Line], leftovers: Leftovers) -> None:
        if not lines:
            return
        texts = [passage for passage in self._passages if passage.cell is None]
        found = {passage.block for passage, own in self.lines.items() if own}
        tables = {p.block: p for p in reversed(self._passages) if p.cell and p.block not in found}
        # A box that holds none of its passage's own lines is wrong.
        boxed = [
            (box, passage)
            for passage in (*texts, *tables.values())
            for box in self._own_boxes(passage.block)
            if passage.block not in found or any(holds(box, o.box) for o in self.lines[passage])
        ]
        boxes = Strips(sorted(boxed, key=lambda pair: area(pair[0])))
        unfound = {p: key_of(p.tokens) for p in texts if p.block not in found and not p.boxes}
        printed = Strips((line.box, line) for line in self._words)
        owners: dict[Line, list[Passage]] = defaultdict(list)
        extents = {p: union(line.box for line in own) for p in texts if (own := self.lines.get(p))}
        for text in extents:
            for line in self.lines[text]:
                owners[line].append(text)
        prose = {text: Prose(self.lines[text]) for text in extents}
        for line in lines:
            near = printed.level_with(grown(line.box, 0, height(line.box)))
            beside = sorted({p for other in near for p in owners[other]}, key=lambda p: p.block)
            around = [
                passage
                for passage in boxes.holding(line.box)
                if self._blocks[passage.block].type is not BlockType.FORMULA
                or not leftovers.lack_a_word_of(line)
            ]
            passage = (
                next((p for p in around if not (p in prose and prose[p].has_beside(line))), None)
                or self._by_likeness(line, unfound)
                or next((p for p in beside if self._goes_with(line, p, extents[p])), None)
            )
            if passage is None:
                self.lost_lines.append(line)
                continue
            self.lines[passage].append(line)
            if passage.cell is None:
                owners[line].append(passage)
                extents[passage] = union([extents.get(passage, line.box), line.box])
                self._house(self._words[line], passage)
            elif line.trusted and not line.maths:
                self.broken_tables.add(passage.block)

    def _by_likeness(self, line: Line, unfound: dict[Passage, str]) -> Passage | None:
        key, scorer = key_of(self._words[line]), Indel.normalized_similarity
        best = process.extractOne(key, unfound, scorer=scorer, score_cutoff=LEAST_LIKENESS)
        if best is None or not key:
            return None
        del unfound[best[2]]
        return best[2]

    def _goes_with(self, line: Line, passage: Passage, box: Box) -> bool:
        """A line between a passage's lines is its own, as is one next to an end that differs."""
        if not passage.tokens or self._blocks[passage.block].type is BlockType.FORMULA:
            return False
        if gap(box, line.box) > height(line.box) or overlap_across(box, line.box) <= 0:
            return False
        end = passage.tokens[0 if _precedes(line.box, self.lines[passage][0].box) else -1]
        return holds(box, line.box) or end not in self._matches

    @cached_property
    def _signs(self) -> Strips[Line]:
        lines = (line for line, words in self._words.items() if not words)
        return Strips((line.box, line) for line in lines if line.trusted and not line.maths)


def _precedes(one: Box, other: Box) -> bool:
    return one[0] < other[0] if on_one_baseline(one, other) else one[1] < other[1]
