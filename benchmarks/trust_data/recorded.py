"""Faults planted in a model's own answers, which have formulas, figures and boxes as they come."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

from benchmarks.trust_data.faults import (
    changed_number,
    changed_word,
    doubled_line,
    dropped_block,
    invented_text,
)
from benchmarks.trust_data.pages import KnownPage
from benchmarks.trust_data.table_faults import dropped_row
from ocrserve.document import Block
from ocrserve.judge import Verdict
from ocrserve.judge.passages import key_of, passages_of

FAULTS = (dropped_block, dropped_row, changed_number, changed_word, doubled_line, invented_text)
"""Those that change letters, and need no knowledge of where the printed lines end."""


def outcomes(
    path: Path,
    number: int,
    right: Verdict,
    judge: Callable[[list[Block]], Verdict],
    repeats: int,
    seed: int,
) -> Iterator[tuple[str, str]]:
    """Each fault's name, and what became of it. Only an answer that is `ok` counts as right."""
    if right.flagged or not right.verified_by or not all(block.boxes for block in right.blocks):
        return
    lines = tuple((block.content,) for block in right.blocks)
    known = KnownPage(path, number, "", tuple(right.blocks), lines)
    rng, had = random.Random(f"{path.name} {number} {seed}"), plain_letters(right.blocks)
    for fault, _ in product(FAULTS, range(repeats)):
        if (planted := fault(known, rng)) and (wrong := plain_letters(planted)) != had:
            verdict = judge(planted)
            has = plain_letters(verdict.blocks)
            remains = ((had - has) & (had - wrong)) or ((has - had) & (wrong - had))
            outcome = "partial" if verdict.flagged else "wrong" if remains else "right"
            yield fault.__name__.replace("_", " "), outcome


def plain_letters(blocks: Sequence[Block]) -> Counter[str]:
    """Outside formulas, and in any order: a formula that comes back as text has more of them."""
    return Counter(key_of(t for each in passages_of(blocks) for t in each.tokens if not t.maths))
