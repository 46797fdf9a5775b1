"""One alignment of a reading with its witness: what agrees, what differs, and what is lost."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

from rapidfuzz.distance import Indel, Postfix, Prefix

from ocrserve.boxes import gap, height
from ocrserve.document import Block
from ocrserve.judge import kinds
from ocrserve.judge.dealing import dealt
from ocrserve.judge.housing import Housing
from ocrserve.judge.leftovers import Leftovers
from ocrserve.judge.passages import (
    Match,
    Passage,
    Printed,
    Token,
    key_of,
    passages_of,
    printed_words,
)
from ocrserve.judge.placing import Placer, is_distinct
from ocrserve.judge.regions import Regions
from ocrserve.judge.rows import lines_under, skips_a_line
from ocrserve.witness import Line, Witness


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
        self.rank = {line: index for index, line in enumerate(witness.lines)}
        self._words = {line: printed_words(line) for line in witness.lines}
        regions = Regions(self.passages, witness)
        self._under = lines_under(witness.lines)
        self._placer = Placer(self.passages, regions, self._under)
        # What a reader cannot vouch for gets only what the rest leaves over.
        self._placer.place(self._runs([line for line in witness.lines if line.trusted]))
        self._placer.place(self._runs([line for line in witness.lines if not line.trusted]))
        self._placer.spots |= dealt(regions, self._placer.spots, chain(*self._words.values()))
        self._match_placed()
        self.leftovers = Leftovers(self.passages, set(self.matches))
        housing = Housing(
            blocks, self.passages, self._words, self._placer, self.matches, witness.rules
        )
        housing.house(regions, self.leftovers)
        self._compare(housing.homes)

        self.lines = housing.lines
        """What is printed in each passage's place."""
        self.lost_lines = housing.lost_lines
        """Outside every passage. Those that could not be read are among them."""
        self.lost_rows = housing.lost_rows
        """By their table's block."""
        self.lone_signs = housing.lone_signs
        """By the cell in which each is all that is printed."""
        self.grids = housing.grids
        """By their table's block."""
        self.cell_words = housing.cell_words
        """The print of each cell that was found."""
        self.moves = housing.moves
        """By their table's block, the misplaced cells, and where each is printed."""
        self.broken_tables = housing.broken_tables
        """Blocks whose rows and columns are not those of the print."""

    def pairs(self) -> list[Match | Difference]:
        return [*dict.fromkeys(self.matches.values()), *self.differences]

    @cached_property
    def runs_leftwards(self) -> bool:
        text = "".join(line.text for line in self.witness.lines if line.trusted)
        return not text.isascii() and kinds.runs_leftwards(text)

    def lines_of(self, passages: Iterable[Passage]) -> list[Line]:
        """In reading order."""
        own = {line for passage in passages for line in self.lines.get(passage, ())}
        return sorted(own, key=self.rank.__getitem__)

    def illegible_room(self, passage: Passage) -> int:
        """The most characters that the illegible lines in its place could hold."""
        lines = (line for line in self.lines.get(passage, ()) if not line.trusted)
        return sum(line.most_characters(self.witness.aspect) for line in lines)

    def _runs(self, lines: list[Line]) -> list[list[Printed]]:
        """A short line that ends in a hyphen is only found together with the line under it."""
        runs = {line: self._words[line] for line in lines if self._words[line]}
        for line in reversed(lines):
            if line.text.endswith("-") and line in runs and not is_distinct(key_of(runs[line])):
                under = self._under.get(line)
                runs[line] = [*runs[line], *(runs.pop(under, ()) if under else ())]
        return list(runs.values())

    def _match_placed(self) -> None:
        """Groups end where both readers end a word, so spaces and hyphenation do not count."""
        words: list[Printed] = []
        start = stop = -1
        for word, offset in sorted(self._placer.spots.items(), key=lambda spot: spot[1]):
            adjoins = bool(words) and offset == stop and start in self._placer.edges
            if not adjoins or skips_a_line(words[-1].line, word.line, self._under):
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

    def _compare(self, homes: dict[Printed, tuple[Passage, float]]) -> None:
        matched = {word for match in self.matches.values() for word in match.words}
        loose: dict[Passage, list[tuple[float, Printed]]] = defaultdict(list)
        for words in self._words.values():
            for word in words:
                if word in homes and word not in matched:
                    loose[homes[word][0]].append((homes[word][1], word))
        own: dict[Passage, list[Printed]] = defaultdict(list)
        for word in (word for words in self._words.values() for word in words if word in homes):
            own[homes[word][0]].append(word)
        for passage in self.passages:
            differs = passage in loose or not all(token in self.matches for token in passage.tokens)
            gaps = self._gaps(passage, loose[passage]) if differs else []
            if passage.cell is None or passage.tokens[1:]:
                gaps = self._as_a_whole(passage, own[passage], gaps)
            self.differences += gaps

    def _gaps(self, passage: Passage, loose: list[tuple[float, Printed]]) -> list[Difference]:
        fixed = [token for token in passage.tokens if token in self.matches]
        offsets = [token.offset for token in fixed]
        gaps: dict[int, tuple[list[Token], list[Printed]]] = defaultdict(lambda: ([], []))
        for token in passage.tokens:
            if token not in self.matches:
                gaps[bisect_left(offsets, token.offset)][0].append(token)
        for position, word in loose:
            gaps[bisect_left(offsets, position)][1].append(word)
        ends: list[Token | None] = [None, *fixed, None]
        return [
            difference
            for slot, (tokens, words) in sorted(gaps.items())
            for difference in self._split(passage, tokens, words, ends[slot], ends[slot + 1])
        ]

    def _as_a_whole(
        self, passage: Passage, words: list[Printed], gaps: list[Difference]
    ) -> list[Difference]:
        """Lines and their parts are placed one by one, and so can come out of order."""
        tokens = passage.tokens
        matches = list(dict.fromkeys(filter(None, map(self.matches.get, tokens))))
        placed = [word for match in matches for word in match.words]
        in_order = list(filter(set(placed).__contains__, words))
        shared = any(token.passage is not passage for match in matches for token in match.tokens)
        if shared or placed == in_order:
            return gaps
        agreeing = (a for a, b in _segments(tokens, words) if key_of(a) == key_of(b))
        agrees_less = sum(len(key_of(some)) for some in agreeing) < len(key_of(placed))
        if (agrees_less or passage.cell) and not self._tears_a_line(placed, in_order):
            return gaps  # The model has the lines in another order than the witness.
        for token in tokens:
            self.matches.pop(token, None)
        return list(self._split(passage, tokens, words, None, None))

    def _tears_a_line(self, written: list[Printed], printed: list[Printed]) -> bool:
        """Neighbours in print are apart in the reading. A wide gap may be a column's gutter."""
        following = dict(pairwise(written))
        return any(
            gap(one.box, other.box) * self.witness.aspect < height(one.line.box)
            for one, other in pairwise(printed)
            if one.line is other.line and not one.line.maths and following.get(one) is not other
        )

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


def _edges(words: Iterable[Token | Printed]) -> dict[int, int]:
    """From each offset at which a word ends to the number of words up to there."""
    edges, offset = {0: 0}, 0
    for count, word in enumerate(words, 1):
        offset += len(word.key)
        edges[offset] = count
    return edges


def _segments(
    tokens: list[Token], words: list[Printed]
) -> Iterator[tuple[list[Token], list[Printed]]]:
    """Both sides, cut wherever both end a word within or beside letters that they share."""
    # Equal words at either end go first, or the letters of one could be paired with a lost word's.
    keys, other_keys = [token.key for token in tokens], [word.key for word in words]
    head = Prefix.similarity(keys, other_keys)
    tail = Postfix.similarity(keys[head:], other_keys[head:])
    some, others = tokens[head : len(tokens) - tail], words[head : len(words) - tail]
    ours, theirs = _edges(some), _edges(others)
    cuts = [(count, count) for count in range(head + 1)]
    for block in Indel.opcodes(key_of(some), key_of(others)).as_matching_blocks():
        for step in range(block.size + 1 if block.size else 0):
            if block.a + step in ours and block.b + step in theirs:
                cuts.append((head + ours[block.a + step], head + theirs[block.b + step]))
    cuts += ((len(tokens) - count, len(words) - count) for count in range(tail, -1, -1))
    for (start, other_start), (stop, other_stop) in pairwise(cuts):
        if (start, other_start) != (stop, other_stop):
            yield tokens[start:stop], words[other_start:other_stop]
