"""Finds each printed line in the reading. No letter of the reading serves two lines.

The surest evidence goes first, so that a lost line cannot take the place of one that looks like it.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise, product

from rapidfuzz.distance import Levenshtein

from ocrserve.boxes import holds, on_one_baseline
from ocrserve.judge.finder import Finder
from ocrserve.judge.passages import Passage, Printed, Token, box_of, extent, key_of
from ocrserve.judge.regions import Distance, Regions
from ocrserve.judge.strays import strays
from ocrserve.similarity import UNSPACED
from ocrserve.witness import Line

DISTINCT = 12
"""Letters from which a text is unlikely to occur in another place by chance."""
MOST_PLACES = 48
"""Bounds the search for a line that was misread. The places of its rarest words are tried."""

_WIDE = re.compile(f"[{UNSPACED}]")

Run = list[Printed]
Spots = dict[Printed, int]


def weight(key: str) -> int:
    """In letters. A Chinese or Japanese character tells as much as two."""
    return len(key) + len(_WIDE.findall(key))


def is_distinct(key: str) -> bool:
    return len(key) >= DISTINCT or weight(key) >= DISTINCT


def _laid(run: Run, offset: int) -> Spots:
    spots = {}
    for word in run:
        spots[word], offset = offset, offset + len(word.key)
    return spots


class Placer:
    def __init__(
        self, passages: Sequence[Passage], regions: Regions, under: Mapping[Line, Line]
    ) -> None:
        self.tokens = [token for passage in passages for token in passage.tokens]
        self.spots: Spots = {}
        """Where each word that was found starts among the reading's keys."""
        self._regions, self._under = regions, under
        self._runs: dict[Line, Run] = {}
        self._keys = key_of(self.tokens)
        self._finder = Finder(self._keys)
        self._offsets = [token.offset for token in self.tokens]
        self.edges = {*self._offsets, len(self._keys)}
        self._ends = dict(extent(p.tokens) for p in passages if p.tokens)
        self._cell_ends = {extent(p.tokens)[1] for p in passages if p.cell}
        self._texts: dict[str, list[Passage]] = defaultdict(list)
        for passage in passages:
            if passage.tokens and not passage.cell:
                self._texts[key_of(passage.tokens)].append(passage)
        self._cell_keys = sorted(key_of(p.tokens) for p in passages if p.cell and p.tokens[1:])
        self._taken = bytearray(len(self._keys))
        self._confirmed: set[Passage] = set()
        self._previous: dict[Printed, Printed] = {}
        self._next: dict[Printed, Printed] = {}
        self._rank: dict[Printed, int] = {}

    def token_at(self, offset: int) -> Token:
        return self.tokens[bisect_right(self._offsets, offset) - 1]

    def place(self, lines: Sequence[Run]) -> None:
        if not lines:
            return
        self._runs = {line[0].line: line for line in lines}
        words = [word for line in lines for word in line]
        self._previous = {word: before for before, word in pairwise(words)}
        self._next = dict(pairwise(words))
        self._rank = {word: rank for rank, word in enumerate(words)}
        lines = self._wrapped_cells(lines)
        long = [line for line in lines if is_distinct(key_of(line))]
        short = [line for line in lines if not is_distinct(key_of(line))]
        long.sort(key=self._turn)
        long = self._adjoining(self._twins_last(long))
        self._confirmed = {self.token_at(offset).passage for offset in self.spots.values()}
        long = self._anywhere(long, lambda passage: not self._is_in_place(passage))
        short = self._whole_first(self._adjoining(short))
        remainders = self._alike(long, Distance.INSIDE)
        remainders = self._nearby(self._adjoining([*short, *remainders]))
        remainders = self._alike(remainders, Distance.NEAR)
        self._anywhere(remainders, lambda passage: True)
        found_in = {word: self.token_at(offset).passage for word, offset in self.spots.items()}
        for word in strays(found_in):
            del self.spots[word]

    def _wrapped_cells(self, runs: Sequence[Run]) -> list[Run]:
        """Places the lines that together are one whole cell. Returns the others.

        A table's headings share words, so any one of their lines would also fit its neighbour.
        """
        stacks = [stack for run in runs if self._cell_keys for stack in self._stacks(run)]
        for stack in sorted(stacks, key=len, reverse=True):
            if self.spots.keys().isdisjoint(stack):
                self._take_first(stack, self._whole(stack))
        return [run for run in runs if run[0] not in self.spots]

    def _stacks(self, run: Run) -> Iterator[Run]:
        """The run with one line under it, with two and so on, where that is some cell's text."""
        keys = self._cell_keys
        while under := self._run_under(run[-1]):
            key = key_of(run := run + under)
            if (at := bisect_left(keys, key)) == len(keys) or not keys[at].startswith(key):
                return
            if keys[at] == key:
                yield run

    def _run_under(self, word: Printed) -> Run | None:
        line = self._under.get(word.line)
        return self._runs.get(line) if line else None

    def _turn(self, run: Run) -> int:
        """Longest first. Text that repeats goes last, so that its copies are taken in order."""
        key = key_of(run)
        return 0 if len(self._finder.places(key)) > 1 else -len(key)

    def _twins_last(self, runs: list[Run]) -> list[Run]:
        """Of equal lines that were not all written, those beside their neighbours were."""
        keys = list(map(key_of, runs))
        printed = Counter(keys)
        twins: list[Run] = []
        others: list[Run] = []
        for run, key in zip(runs, keys, strict=True):
            is_twin = printed[key] > 1 and 0 < len(self._finder.places(key)) < printed[key]
            (twins if is_twin else others).append(run)
        left = self._nearby(others)
        return left + self._nearby(sorted(twins, key=self._neighbours_of, reverse=True))

    def _neighbours_of(self, run: Run) -> int:
        """How many of the two words around it have its text beside them in the reading too."""
        before, after, key = self._previous.get(run[0]), self._next.get(run[-1]), key_of(run)
        follows = before in self.spots and self._keys.startswith(
            key, self.spots[before] + len(before.key)
        )
        return follows + (after in self.spots and self._keys.endswith(key, 0, self.spots[after]))

    def _nearby(self, runs: list[Run]) -> list[Run]:
        """Places the runs that were read exactly, where their boxes say. Returns the others."""
        for distance in (Distance.INSIDE, Distance.NEAR):
            runs = [run for run in runs if not self._take_first(run, self._near(run, distance))]
        return runs

    def _near(self, run: Run, distance: Distance) -> Iterator[int]:
        """Of several copies, the likeliest is that which follows the line before."""
        if not self._finder.places(key := key_of(run)):
            return
        regions = self._regions.around(box_of(run), distance)
        before = self._previous.get(run[0])
        if before and before in self.spots:
            start = self.spots[before] + len(before.key)
            if any(region.start <= start < region.end for region in regions):
                yield from self._occurrences(key, start, start + len(key))
        for region in regions:
            yield from self._occurrences(key, region.start, region.end)

    def _adjoining(self, runs: list[Run]) -> list[Run]:
        """Places the runs that are next to the same word in both readings. Returns the others."""
        in_order = sorted(runs, key=lambda run: self._rank[run[0]])
        for run in in_order:
            if (before := self._previous.get(run[0])) and before in self.spots:
                self._take_beside(run, self.spots[before] + len(before.key), before)
        for run in reversed(in_order):
            if (after := self._next.get(run[-1])) and after in self.spots:
                self._take_beside(run, self.spots[after] - len(key_of(run)), after)
        return [run for run in runs if run[0] not in self.spots]

    def _take_beside(self, run: Run, start: int, neighbour: Printed) -> None:
        """A box often leaves out the number that hangs before its first line."""
        key, passage = key_of(run), self.token_at(self.spots[neighbour]).passage
        region = self._regions.of[passage]
        outside = region.inside and region.distance(box_of(run)) is not Distance.INSIDE
        first, end = extent(passage.tokens)
        hangs = start == first and on_one_baseline(run[0].box, neighbour.box)
        if outside and (region.is_row or not (is_distinct(key) or hangs)):
            return
        self._take_first(run, self._occurrences(key, max(start, first), min(start + len(key), end)))

    def _is_in_place(self, passage: Passage) -> bool:
        """Its own lines, even misread ones, have the first claim on it."""
        return passage.cell is not None or passage in self._confirmed

    def _whole_first(self, runs: list[Run]) -> list[Run]:
        """Places runs that are whole passages, before a word takes a part. Returns the others."""
        for run in sorted(runs, key=lambda run: -len(key_of(run))):
            self._take_first(run, self._whole(run))
        blocks = [run for run in runs if key_of(run) in self._texts]
        # A page's number looks like a table's value, but has its row to itself.
        blocks.sort(key=self._shares_its_row)
        for distance, run in product((Distance.NEAR, Distance.FAR), blocks):
            texts = self._texts[key_of(run)]
            close = (p for p in texts if self._regions.of[p].distance(box_of(run)) <= distance)
            self._take_first(run, (passage.tokens[0].offset for passage in close))
        return [run for run in runs if run[0] not in self.spots]

    def _shares_its_row(self, run: Run) -> bool:
        beside = filter(None, (self._previous.get(run[0]), self._next.get(run[-1])))
        return any(on_one_baseline(word.box, run[0].box) for word in beside)

    def _whole(self, run: Run) -> Iterator[int]:
        """One passage, or else several cells that are printed so close as to make one line."""
        length, several = len(key_of(run)), []
        for start in self._near(run, Distance.INSIDE):
            if self._ends.get(start) == start + length:
                yield start
            elif start in self._ends and start + length in self._cell_ends and len(run) > 1:
                several.append(start)
        yield from several

    def _anywhere(self, runs: list[Run], is_open: Callable[[Passage], bool]) -> list[Run]:
        """Boxes can be wrong. A short text must then be a passage by itself to be believed."""

        def believable(run: Run) -> Iterator[int]:
            key = key_of(run)
            for offset in self._occurrences(key, 0, len(self._keys)):
                passage = self.token_at(offset).passage
                start, stop = extent(passage.tokens)
                whole = stop - start <= len(key) and key_of(passage.tokens) in key
                region = self._regions.of[passage]
                fits = whole and holds(region.bounds, box_of(run))
                if (is_distinct(key) or fits) and is_open(passage) and not region.is_copy:
                    yield offset

        return [run for run in runs if not self._take_first(run, believable(run))]

    def _occurrences(self, key: str, start: int, end: int) -> Iterator[int]:
        """The free places of the key between these offsets."""
        places = self._finder.places(key)
        at = bisect_left(places, start)
        while at < len(places) and (stop := (start := places[at]) + len(key)) <= end:
            if self._taken[start]:
                free = self._taken.find(0, start, end)
                at = bisect_left(places, end if free < 0 else free, at)
                continue
            # A word may be broken at a line's end, but a short text must stand apart.
            apart = (start in self.edges or self._taken[start - 1]) and (
                stop in self.edges or self._taken[stop]
            )
            if (apart or is_distinct(key)) and self._is_free(start, stop):
                yield start
            at += 1

    def _is_free(self, start: int, stop: int) -> bool:
        return self._taken.find(1, start, stop) < 0

    def _take_first(self, run: Run, offsets: Iterable[int]) -> bool:
        return run[0] in self.spots or any(self._take(_laid(run, at)) for at in offsets)

    def _take(self, spots: Spots) -> bool:
        """And the lines under it that go on in the same passage, before a look-alike takes that."""
        taken = False
        while spots:
            first, *_, last = *spots, *list(spots)[-1:]
            start, stop = spots[first], spots[last] + len(last.key)
            if not self._is_free(start, stop):
                break
            self._taken[start:stop] = b"\1" * (stop - start)
            self.spots.update(spots)
            taken, spots = True, self._continuation(last, stop)
        return taken

    def _continuation(self, last: Printed, stop: int) -> Spots:
        run = self._run_under(last)
        if not run or any(word in self.spots for word in run):
            return {}
        key = key_of(run)
        if stop not in self._occurrences(key, stop, stop + len(key)):
            return {}
        goes_on = self.token_at(stop - 1).passage is self.token_at(stop + len(key) - 1).passage
        return _laid(run, stop) if goes_on else {}

    def _alike(self, runs: list[Run], reach: Distance) -> list[Run]:
        """Places runs by the words that were read right, best first. Returns what is left over.

        A table's rows are often alike, so each is open only to print within `reach` of it.
        """
        free: dict[str, list[int]] = defaultdict(list)
        wanted = {word.key for run in runs for word in run}
        for index, token in enumerate(self.tokens if runs else ()):
            if token.key in wanted and not self._taken[token.offset]:
                free[token.key].append(index)
        rest: list[Run] = []
        found = [(run, *self._best(run, free, reach)) for run in runs if run[0] not in self.spots]
        found.sort(key=lambda f: (not f[2], -len(key_of(f[1])) / len(key_of(f[0]))))
        for run, spots, _ in found:
            if run[0] in self.spots:
                continue
            if spots and (self._take(spots) or self._take(self._best(run, free, reach)[0])):
                placed = [index for index, word in enumerate(run) if word in self.spots]
                rest += filter(None, (run[: placed[0]], run[placed[-1] + 1 :]))
            else:
                rest.append(run)
        return rest

    def _best(self, run: Run, free: dict[str, list[int]], reach: Distance) -> tuple[Spots, bool]:
        """The likeliest places, and whether they are where the boxes say."""
        seeds = [index for index, word in enumerate(run) if word.key in free]
        if not seeds:
            return {}, False
        box, length = box_of(run), weight(key_of(run))
        seeds.sort(key=lambda index: (len(free[run[index].key]), -len(run[index].key)))
        best: Spots = {}
        record = (False, 0, 0, False)
        places = ((seed, index) for seed in seeds for index in free[run[seed].key])
        # Words that would start the line at the same token give the same place.
        starts: dict[int, tuple[int, int]] = {}
        for seed, index in islice(places, MOST_PLACES):
            if not self._taken[self._offsets[index]]:
                starts.setdefault(index - seed, (seed, index))
        for seed, index in starts.values():
            region = self._regions.of[self.tokens[index].passage]
            distance = region.distance(box)
            if (region.is_row or region.is_copy) and distance > reach:
                continue
            spots = self._common(run, self._window(index, seed, len(run) - seed))
            common, distinct = weight(key_of(spots)), is_distinct(key_of(spots))
            most = 2 * common >= length
            # With no box, everything is near, which is evidence only for a short line.
            told = region.inside or region.is_row or length < DISTINCT
            near = distance is not Distance.FAR and bool(told)
            merit = (near, common, -distance, not region.is_row)
            if most + distinct + near >= 2 and merit > record:  # Any two of the three.
                best, record = spots, merit
        return best, record[0]

    def _window(self, index: int, before: int, after: int) -> list[Token]:
        """The free tokens side by side with this one, so many before it and from it on."""

        def is_free(at: int) -> bool:
            token = self.tokens[at]
            return self._is_free(token.offset, token.offset + len(token.key))

        start = stop = index
        while stop < min(index + after, len(self.tokens)) and is_free(stop):
            stop += 1
        while stop > index and start > max(index - before, 0) and is_free(start - 1):
            start -= 1
        return self.tokens[start:stop]

    @staticmethod
    def _common(run: Run, window: list[Token]) -> Spots:
        steps = Levenshtein.opcodes([word.key for word in run], [token.key for token in window])
        return {
            run[block.a + step]: window[block.b + step].offset
            for block in steps.as_matching_blocks()
            for step in range(block.size)
        }
