"""What to read again after a reading went wrong, how, and whether that did better."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ocrserve.boxes import area, gap, holds, union
from ocrserve.dialects import Dialect
from ocrserve.document import Block, BlockType, Box, Origin, PageWarning
from ocrserve.judge import Verdict, visible_text
from ocrserve.pipeline.attempt import Attempt
from ocrserve.pipeline.faults import Fault
from ocrserve.similarity import letters, split_words
from ocrserve.witness import Witness

RETRY_TEMPERATURE = 0.4
RETRY_REPETITION_PENALTY = 1.05
CHARACTERS_PER_TOKEN = 5
"""On the high side, so that the ban is tried on every loop that it might reach."""
SPARE_TOKENS, TOKENS_PER_CHARACTER = 1000, 2
"""Ample for an honest reading of a witness's text, with its markup.

Of 663 recorded answers, 464 with illegible lines, only the nine that never ended passed this limit.
"""
LEAST_KEPT = 0.9
"""The share of the first reading's good text that a retry must have too. Readings vary a little."""


@dataclass(frozen=True)
class Remedy:
    description: str
    ban: bool = False
    split: bool = False
    sample: bool = False
    plain: bool = False
    max_tokens: int | None = None

    def warning(self, cause: str) -> PageWarning:
        return PageWarning(
            "retried",
            f"The first reading failed ({cause}); what failed was read again {self.description}.",
        )


FIRST_READING = Remedy("greedily")
CLOSE_UP = Remedy("by itself")
BAN = Remedy("with the n-gram ban, which can alter text that really repeats", ban=True)
SPLIT = Remedy("in smaller parts", split=True)
SAMPLE = Remedy("by sampling", sample=True)
PLAIN = Remedy("in plain mode", plain=True)

_LADDERS = {
    Fault.LOOP: (BAN, CLOSE_UP, SPLIT, SAMPLE, PLAIN),
    Fault.TOKEN_LIMIT: (CLOSE_UP, SPLIT, BAN, SAMPLE),
    # Never sample here: with nothing to read, that invents text.
    Fault.NO_TEXT: (SPLIT, PLAIN),
    Fault.TIMEOUT: (),
    None: (CLOSE_UP, SPLIT, PLAIN),
}


@dataclass(frozen=True)
class Outcome:
    """A reading of one part of a page, and what the judge made of it."""

    reading: Attempt
    verdict: Verdict
    retried: PageWarning | None = None

    @property
    def fault(self) -> Fault | None:
        if self.reading.fault in (None, Fault.NO_TEXT):
            return None if visible_text(self.verdict.blocks) else Fault.NO_TEXT
        return self.reading.fault

    @property
    def cause(self) -> str | None:
        """Why the model should read again, if it should."""
        return self.reading.fault or ("witness_mismatch" if self.verdict.failed else None)


def remedies_for(first: Outcome, dialect: Dialect, unavailable: Collection[Remedy]) -> list[Remedy]:
    """What may cure this reading, most promising first."""
    if first.cause is None:
        return []
    ruled_out, loop = set(unavailable), first.reading.loop
    reach = (dialect.ban_window - dialect.ban_size + 1) * CHARACTERS_PER_TOKEN
    if loop and not (loop.exact and loop.period <= reach):
        ruled_out.add(BAN)
    return [remedy for remedy in _LADDERS[first.reading.fault] if remedy not in ruled_out]


def failed_region(outcome: Outcome, witness: Witness) -> Box:
    """One box round all that failed, which cuts no line and no block. At most the whole part."""
    blocks, failed = outcome.reading.blocks, list(outcome.verdict.failed)
    if not witness.lines or not blocks or not all(block.boxes for block in blocks):
        return witness.area
    if outcome.reading.fault:
        failed += [*outcome.verdict.lost, *blocks[-1].boxes]
    region = union(failed)
    whole = [*(line.box for line in witness.lines), *(union(block.boxes) for block in blocks)]
    while (wider := union([region, *(b for b in whole if _cuts(region, b))])) != region:
        region = wider
    if all(holds(region, box) for box in whole) and 2 * area(region) > area(witness.area):
        return witness.area
    return _with_paper(region, [box for box in whole if not holds(region, box)], witness.area)


def _cuts(region: Box, box: Box) -> bool:
    return holds(region, box) or (holds(box, region) and gap(region, box) == 0)


def _with_paper(region: Box, others: Sequence[Box], part: Box) -> Box:
    """The region with the bare paper round it, up to half way to other text or the part's edge."""
    left, top, right, bottom = region
    beside = [box for box in others if box[1] < bottom and box[3] > top]
    left = (left + max([part[0], *(box[2] for box in beside if box[2] <= left)])) / 2
    right = (right + min([part[2], *(box[0] for box in beside if box[0] >= right)])) / 2
    over = [box for box in others if box[0] < right and box[2] > left]
    top = (top + max([part[1], *(min(box[3], top) for box in over if box[1] < top)])) / 2
    bottom = (bottom + min([part[3], *(max(b[1], bottom) for b in over if b[3] > bottom)])) / 2
    return left, top, right, bottom


def spliced(first: Attempt, again: Attempt, region: Box, part: Box) -> Attempt:
    """The first reading, with the second in place of what it had in the region."""
    again = replace(again, empty_tables=first.empty_tables + again.empty_tables)
    if region == part:
        return again
    inside = [holds(region, union(block.boxes)) for block in first.blocks]
    below = [union(block.boxes)[1] > region[1] for block in first.blocks]
    at = next((flags.index(True) for flags in (inside, below) if any(flags)), len(inside))
    kept = [block for block, gone in zip(first.blocks[at:], inside[at:], strict=True) if not gone]
    blocks = [*first.blocks[:at], *again.blocks, *kept]
    return replace(again, blocks=blocks, logprobs=first.logprobs + again.logprobs)


def token_limit(witness: Witness, region: Box) -> int | None:
    """A model that went wrong tends to ramble again, so the witness sets it a limit."""
    if not (witness.lines and witness.complete):
        return None
    inside = (line for line in witness.lines if holds(region, line.box))
    characters = sum(line.most_characters(witness.aspect) for line in inside)
    return SPARE_TOKENS + TOKENS_PER_CHARACTER * characters


def is_better(again: Outcome, best: Outcome) -> bool:
    """By the verdict, and without losing what was read well."""
    # Loose text has no cell to be wrong in, so its few errors say nothing.
    if (tables := _tables(best)) and not best.fault and not _tables(again):
        is_printed = any(table.source is not Origin.MODEL for table in tables)
        if is_printed or again.verdict.flagged:
            return False
    # The block in which a reading broke off may be junk.
    sound = best.verdict.blocks[:-1] if best.reading.fault else best.verdict.blocks
    had, has = _words(sound), _words(again.verdict.blocks)
    if best.verdict.verified_by:
        keeps = again.verdict.confirmed >= LEAST_KEPT * best.verdict.confirmed
        had = _words([block for block in sound if not block.doubts])
    else:
        keeps = bool(has)
    return keeps and len(had & has) >= LEAST_KEPT * len(had) and _rank(again) < _rank(best)


def drops_a_line(again: Outcome, best: Outcome, witness: Witness) -> bool:
    """The judge does not put back what a retry calls a picture, such as a table's first row."""
    blocks = again.verdict.blocks
    doubted = " ".join(doubt.other for block in blocks for doubt in block.doubts)
    had, has = _words(best.verdict.blocks), _words(blocks) | _keys(doubted)
    printed = (_keys(line.text) for line in witness.lines if line.trusted)
    return any(words and words <= had and words.isdisjoint(has) for words in printed)


def _rank(outcome: Outcome) -> tuple[bool, bool, int]:
    return outcome.fault is not None, outcome.verdict.flagged, outcome.verdict.errors


def _tables(outcome: Outcome) -> list[Block]:
    return [block for block in outcome.verdict.blocks if block.type is BlockType.TABLE]


def _words(blocks: Sequence[Block]) -> set[str]:
    return _keys(visible_text(blocks))


def _keys(text: str) -> set[str]:
    return set(filter(None, map(letters, split_words(text))))
