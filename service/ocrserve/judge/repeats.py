"""Takes out a line or a block that the model wrote again straight away, before it is judged.

Word by word it could not be done: the print's words match now one copy and now the other, and the
formulas in a copy match nothing.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from rapidfuzz.distance import Indel

from ocrserve.document import Block, Doubt, DoubtKind
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.editing import with_text
from ocrserve.judge.passages import Match, Passage, Printed, Token, box_of, key_of
from ocrserve.judge.placing import is_distinct
from ocrserve.judge.verdict import Finding, Verdict

Copy = list[Token]
"""Neighbouring pieces of one passage."""
Pairs = Mapping[Token, Match | Difference]


def without_repeats(alignment: Alignment, verdict: Verdict) -> list[Block]:
    """As many copies stay as are printed. None goes if an illegible line could hold it."""
    pairs = {token: pair for pair in alignment.pairs() for token in pair.tokens}
    room = cache(alignment.illegible_room)
    removed: dict[Passage, set[Token]] = defaultdict(set)
    doubts: dict[int, list[Doubt]] = defaultdict(list)
    for copies in _repeats(alignment):
        key, passage = key_of(copies[0]), copies[0][0].passage
        if not is_distinct(key) or any(room(copy[0].passage) >= len(key) for copy in copies):
            continue
        count = _count_printed(copies, pairs)
        if not 0 < count < len(copies):
            continue
        text = passage.text[copies[0][0].start : copies[0][-1].end]
        copies.sort(key=lambda copy: _found(copy, pairs), reverse=True)
        box = box_of(_print_of(copies, pairs))
        for copy in copies[count:]:
            removed[copy[0].passage].update(copy)
            doubts[copies[0][0].passage.block].append(Doubt("", text, box, DoubtKind.CORRECTED))
            verdict.findings.add(Finding.CORRECTED)
            verdict.errors += len(key)
    blocks = dict(enumerate(alignment.blocks))
    for index, own in doubts.items():
        blocks[index] = replace(blocks[index], doubts=(*blocks[index].doubts, *own))
    for passage, pieces in removed.items():
        if text := _without(passage, pieces):
            blocks[passage.block] = with_text(blocks[passage.block], text)
        else:
            del blocks[passage.block]
    return list(blocks.values())


def _without(passage: Passage, removed: set[Token]) -> str:
    """Each piece that stays keeps the space after it."""
    ends = [*(piece.start for piece in passage.pieces[1:]), None]
    spans = zip(passage.pieces, ends, strict=True)
    return "".join(passage.text[p.start : end] for p, end in spans if p not in removed).rstrip()


def _found(copy: Copy, pairs: Pairs) -> int:
    """Its letters outside formulas that were matched with print."""
    return len(key_of(p for p in copy if not p.maths and isinstance(pairs.get(p), Match)))


def _print_of(copies: Sequence[Copy], pairs: Pairs) -> list[Printed]:
    own = dict.fromkeys(pairs[piece] for copy in copies for piece in copy if piece.key)
    return [word for pair in own for word in pair.words]


def _count_printed(copies: Sequence[Copy], pairs: Pairs) -> int:
    """The copies that were found, or as many as are most like the print, which may be misread."""
    key, plain = key_of(copies[0]), key_of(piece for piece in copies[0] if not piece.maths)
    if not plain:
        return len(copies)  # Formulas are the model's alone.
    printed = key_of(_print_of(copies, pairs))

    def is_enough(count: int) -> bool:
        return Indel.distance(key * count, printed) < Indel.distance(key * (count + 1), printed)

    found = round(sum(_found(copy, pairs) for copy in copies) / len(plain))
    return max(found, bisect_left(range(len(copies)), True, key=is_enough))


def _repeats(alignment: Alignment) -> Iterator[list[Copy]]:
    """Equal blocks in a row, and equal stretches of one block. Tables have their own rules."""
    differing = {difference.passage for difference in alignment.differences}
    for text, group in groupby(alignment.passages, key=lambda p: None if p.cell else p.text):
        passages = list(group)
        if not text or differing.isdisjoint(passages):
            continue
        if len(passages) > 1:
            yield [passage.pieces for passage in passages]
        else:
            yield from _repeats_in(passages[0].pieces)


def _repeats_in(pieces: list[Token]) -> Iterator[list[Copy]]:
    """Each is found from a word that it has only once. They do not overlap."""
    texts = [piece.text for piece in pieces]
    latest: dict[str, int] = {}
    compared: dict[int, int] = {}
    done = 0
    for index, text in enumerate(texts):
        period, latest[text] = index - latest.get(text, index), index
        if not period or index < max(done + period, compared.get(period, 0)):
            continue
        start = stop = index
        while start > done + period and texts[start - 1] == texts[start - 1 - period]:
            start -= 1
        while stop < len(texts) and texts[stop] == texts[stop - period]:
            stop += 1
        compared[period] = stop
        if stop - start >= period and is_distinct(key_of(pieces[start - period : start])):
            done = stop - (stop - start) % period
            yield [pieces[at : at + period] for at in range(start - period, done, period)]
