"""One alignment of a reading with its witness: what agrees, what differs, and what is lost."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from rapidfuzz.distance import Indel

from ocrserve.boxes import area, gap, height, holds, on_one_baseline, overlap_across, union
from ocrserve.document import Block, BlockType, Box
from ocrserve.judge.grid import Grid, LostRow
from ocrserve.judge.passages import (
    Passage,
    Printed,
    Token,
    box_of,
    key_of,
    passages_of,
    printed_words,
)
from ocrserve.judge.placing import Placer
from ocrserve.judge.regions import Regions
from ocrserve.witness import Line, Witness

STRAY_LETTERS = 3
"""So few beside a cell's text are a footnote's mark or a speck, not a lost column."""


@dataclass(eq=False, slots=True)
class Match:
    """The same letters in both readings. Usually one token and one word."""

    tokens: list[Token]
    words: list[Printed]


@dataclass(eq=False)
class Difference:
    """What the two readers have between two matches of one passage. One side may be empty."""

    passage: Passage
    tokens: list[Token]
    words: list[Printed]
    before: Token | None
    after: Token | None


class Alignment:
    def __init__(self, blocks: Sequence[Block], witness: Witness) -> None:
        """The witness's lines are in reading order."""
        self.blocks, self.witness = blocks, witness
        self.passages = passages_of(blocks)
        self.matches: dict[Token, Match] = {}
        self.differences: list[Difference] = []
        self.lost_lines: list[Line] = []
        """Outside every passage. Those that could not be read are among them."""
        self.lost_rows: list[LostRow] = []
        self.moved: set[Token | Printed] = set()
        """Both sides of each value that the model wrote into another cell."""
        self.broken_tables: set[int] = set()
        """Blocks whose rows and columns are not those of the print."""
        self.lines: dict[Passage, list[Line]] = defaultdict(list)
        """What is printed in each passage's place."""

        self._shared = Counter(block.boxes for block in blocks)
        self._regions = Regions(self.passages, witness)
        self._words = {id(line): printed_words(line) for line in witness.lines}
        self._placer = Placer(self.passages, self._regions)
        # What a reader cannot vouch for gets only what the rest leaves over.
        for trusted in (True, False):
            lines = (self._words[id(line)] for line in witness.lines if line.trusted is trusted)
            self._placer.place(list(filter(None, lines)))
        self._homes: dict[Printed, tuple[Passage, float]] = {
            word: (self._placer.token_at(offset).passage, offset)
            for word, offset in self._placer.spots.items()
        }
        self._match_placed()
        self._house_the_rest()
        self._compare()

    def _match_placed(self) -> None:
        """Groups end where both readers end a word, so spaces and hyphenation do not count."""
        words: list[Printed] = []
        start = stop = -1
        for word, offset in sorted(self._placer.spots.items(), key=lambda spot: spot[1]):
            if not words or offset != stop or start not in self._placer.edges:
                words, start = [], offset
            words.append(word)
            stop = offset + len(word.key)
            if start in self._placer.edges and stop in self._placer.edges:
                tokens = []
                while start < stop:
                    tokens.append(self._placer.token_at(start))
                    start += len(tokens[-1].key)
                self._match(tokens, words)
                words = []

    def _match(self, tokens: list[Token], words: list[Printed]) -> None:
        self.matches.update(dict.fromkeys(tokens, Match(tokens, words)))

    def _unmatched(self, passage: Passage) -> list[Token]:
        return [token for token in passage.tokens if token not in self.matches]

    def _house_the_rest(self) -> None:
        """Gives a passage, and a place in it, to each printed word that the reading lacks."""
        homeless = [line for line in self.witness.lines if self._is_homeless(line)]
        found: dict[Passage, Box] = {}
        for passage in self.passages:
            words = self._matched_words(passage) if passage.cell else []
            if words:
                found[passage] = box_of(words)
        grids = {}
        for block, group in groupby(self.passages, key=lambda passage: passage.block):
            cells = list(group)
            if any(cell in found for cell in cells):
                grids[block] = grid = Grid(cells, found, self._regions)
                homeless = self._house_in_table(grid, cells, homeless)
        for line in self.witness.lines:
            self._house_beside(self._words[id(line)], grids)
        self._house_in_text(homeless)

    def _is_homeless(self, line: Line) -> bool:
        words = self._words[id(line)]
        return not any(word in self._homes for word in words) and bool(words or not line.trusted)

    def _matched_words(self, passage: Passage) -> list[Printed]:
        matches = dict.fromkeys(filter(None, map(self.matches.get, passage.tokens)))
        own = (match for match in matches if match.tokens[0].passage is match.tokens[-1].passage)
        return [word for match in own for word in match.words]

    def _own_boxes(self, block: int) -> tuple[Box, ...]:
        """A box that several blocks share says nothing of any one of them."""
        return () if self._shared[self.blocks[block].boxes] > 1 else self.blocks[block].boxes

    def _house_in_table(self, grid: Grid, cells: list[Passage], lines: list[Line]) -> list[Line]:
        own = grid.lines_within(lines, self._own_boxes(grid.block))
        unmatched = {cell for cell in cells if self._unmatched(cell)}
        homes, lost = grid.share_out(own, unmatched)
        arrivals = [(line.box, self._words[id(line)], cell) for line, cell in homes]
        for cell in grid.misplaced:
            box = grid.found[cell]
            arrivals.append((box, self._matched_words(cell), grid.cell_at(grid.row_at(box), box)))
        staying = {cell: box for cell, box in grid.found.items() if cell not in grid.misplaced}
        collisions = [
            word
            for box, words, cell in arrivals
            if cell is None
            or (cell in staying and cell not in unmatched and on_one_baseline(staying[cell], box))
            for word in words
            if word.line.trusted and not word.line.maths
        ]
        if len(key_of(collisions)) > STRAY_LETTERS or set(collisions) & set(self._homes):
            self.broken_tables.add(grid.block)
            self.lines[cells[0]] += own
        else:
            self.lost_rows += lost
            self._move(grid, arrivals)
            for line, home in homes:
                self.lines[home or cells[0]].append(line)
        taken = set(map(id, own))
        return [line for line in lines if id(line) not in taken]

    def _move(self, grid: Grid, arrivals: list[tuple[Box, list[Printed], Passage | None]]) -> None:
        for cell in grid.misplaced:
            self.moved.update(cell.tokens, self._matched_words(cell))
            for token in cell.tokens:
                self.matches.pop(token, None)
        for _, words, home in arrivals:
            if home:
                self._house(words, home)

    def _house(self, words: Sequence[Printed], passage: Passage) -> None:
        """After the last of the passage's words that is printed before them."""
        position = -1.0
        for token in passage.tokens if words else ():
            if (match := self.matches.get(token)) and _precedes(match.words[-1].box, words[0].box):
                position = token.offset + 1
        self._homes.update(dict.fromkeys(words, (passage, position)))

    def _house_beside(self, words: list[Printed], grids: dict[int, Grid]) -> None:
        """The rest of a line goes next to the words of it that were found."""
        found = [word for word in words if word in self._homes]
        if not found:
            return
        passage, position = self._homes[found[0]]
        for word in words:
            if word in self._homes:
                passage, position = self._homes[word]
                position += len(word.key) if word in self._placer.spots else 0
                continue
            grid = grids.get(passage.block)
            cell = grid and grid.cell_at(grid.row_at(word.box), word.box)
            if cell and cell is not passage and self._unmatched(cell):
                self._house([word], cell)
            else:
                self._homes[word] = passage, position
        for home in dict.fromkeys(self._homes[word][0] for word in words):
            if not any(line is words[0].line for line in self.lines[home][-1:]):
                self.lines[home].append(words[0].line)

    def _house_in_text(self, lines: list[Line]) -> None:
        texts = [passage for passage in self.passages if passage.cell is None]
        unfound = {p.block: p for p in reversed(self.passages) if p.cell is not None}
        for passage in self.passages:
            if passage.cell is not None and self.lines.get(passage):
                unfound.pop(passage.block, None)
        # A box that holds none of its passage's own lines is wrong.
        boxed = [
            passage
            for passage in (*texts, *unfound.values())
            if not (own := self.lines.get(passage))
            or any(holds(box, line.box) for box in passage.boxes for line in own)
        ]
        for line in lines:
            passage = self._by_box(line, boxed) or self._by_lines(line, texts)
            if passage is None:
                self.lost_lines.append(line)
                continue
            self.lines[passage].append(line)
            if passage.cell is None:
                self._house(self._words[id(line)], passage)
            elif line.trusted:
                self.broken_tables.add(passage.block)

    def _by_box(self, line: Line, passages: list[Passage]) -> Passage | None:
        holders = [
            (area(box), index)
            for index, passage in enumerate(passages)
            for box in self._own_boxes(passage.block)
            if holds(box, line.box)
        ]
        return passages[min(holders)[1]] if holders else None

    def _by_lines(self, line: Line, passages: list[Passage]) -> Passage | None:
        """A line between a passage's lines is its own, as is one next to an end that differs."""
        for passage in passages:
            own = self.lines.get(passage)
            if not own or self.blocks[passage.block].type is BlockType.FORMULA:
                continue
            box = union(each.box for each in own)
            if gap(box, line.box) > height(line.box) or overlap_across(box, line.box) <= 0:
                continue
            end = passage.tokens[0 if _precedes(line.box, own[0].box) else -1]
            if holds(box, line.box) or end not in self.matches:
                return passage
        return None

    def _compare(self) -> None:
        matched = {word for match in self.matches.values() for word in match.words}
        loose: dict[Passage, list[tuple[float, Printed]]] = defaultdict(list)
        for line in self.witness.lines:
            for word in self._words[id(line)]:
                if word in self._homes and word not in matched:
                    passage, position = self._homes[word]
                    loose[passage].append((position, word))
        for passage in self.passages:
            fixed = [token for token in passage.tokens if token in self.matches]
            if len(fixed) == len(passage.tokens) and passage not in loose:
                continue
            offsets = [token.offset for token in fixed]
            gaps: dict[int, tuple[list[Token], list[Printed]]] = defaultdict(lambda: ([], []))
            for token in self._unmatched(passage):
                gaps[bisect_left(offsets, token.offset)][0].append(token)
            for position, word in loose[passage]:
                gaps[bisect_left(offsets, position)][1].append(word)
            ends: list[Token | None] = [None, *fixed, None]
            for slot, (tokens, words) in sorted(gaps.items()):
                self.differences += self._split(passage, tokens, words, ends[slot], ends[slot + 1])

    def _split(
        self,
        passage: Passage,
        tokens: list[Token],
        words: list[Printed],
        before: Token | None,
        after: Token | None,
    ) -> Iterator[Difference]:
        """A gap may still hold words that agree."""
        pending: tuple[list[Token], list[Printed]] = [], []
        for some, others in _segments(tokens, words):
            if key_of(some) != key_of(others):
                pending[0].extend(some)
                pending[1].extend(others)
                continue
            self._match(some, others)
            if any(pending):
                yield Difference(passage, *pending, before, some[0])
            pending, before = ([], []), some[-1]
        if any(pending):
            yield Difference(passage, *pending, before, after)


def _precedes(one: Box, other: Box) -> bool:
    return one[0] < other[0] if on_one_baseline(one, other) else one[1] < other[1]


def _edges(words: Iterable[Token | Printed]) -> dict[int, int]:
    """From each offset at which a word ends to the number of words up to there."""
    edges, offset = {0: 0}, 0
    for count, word in enumerate(words, 1):
        offset += len(word.key)
        edges[offset] = count
    return edges


def _segments(tokens: list[Token], words: list[Printed]) -> Iterator[tuple[list, list]]:
    """Both sides, cut wherever both end a word within or beside letters that they share."""
    ours, theirs = _edges(tokens), _edges(words)
    cuts = [(0, 0)]
    for block in Indel.opcodes(key_of(tokens), key_of(words)).as_matching_blocks():
        for step in range(block.size + 1 if block.size else 0):
            if block.a + step in ours and block.b + step in theirs:
                cuts.append((ours[block.a + step], theirs[block.b + step]))
    cuts.append((len(tokens), len(words)))
    for (start, other_start), (stop, other_stop) in pairwise(cuts):
        if (start, other_start) != (stop, other_stop):
            yield tokens[start:stop], words[other_start:other_stop]
