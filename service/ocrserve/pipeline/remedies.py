"""How to read a page differently after a reading went wrong."""

from collections.abc import Collection
from dataclasses import dataclass

from ocrserve.dialects import Dialect
from ocrserve.document import PageWarning
from ocrserve.pipeline.attempt import Attempt
from ocrserve.pipeline.judge import SHORTEST_FULL_TEXT_LAYER, Fault, TextLayer

RETRY_TEMPERATURE = 0.4
RETRY_REPETITION_PENALTY = 1.05
CHARACTERS_PER_TOKEN = 5
"""On the high side, so that the ban is tried on every loop that it might reach."""
SPARE_TOKENS, TOKENS_PER_CHARACTER = 1000, 2
"""Ample for an honest reading of a text layer, with its markup."""


@dataclass(frozen=True)
class Remedy:
    description: str
    ban: bool = False
    split: bool = False
    sample: bool = False
    plain: bool = False
    max_tokens: int | None = None

    def warning(self, cause: Fault) -> PageWarning:
        return PageWarning(
            "retried", f"The first reading failed ({cause}); this one was made {self.description}."
        )


FIRST_READING = Remedy("greedily")
BAN = Remedy("with the n-gram ban, which can alter text that really repeats", ban=True)
SPLIT = Remedy("in smaller parts", split=True)
SAMPLE = Remedy("by sampling", sample=True)
PLAIN = Remedy("in plain mode, so it has no boxes", plain=True)

_LADDERS = {
    Fault.LOOP: (BAN, SPLIT, SAMPLE, PLAIN),
    Fault.REPEATS: (SPLIT, PLAIN),
    Fault.INKLESS: (SPLIT, PLAIN),
    Fault.TOKEN_LIMIT: (SPLIT, BAN, SAMPLE),
    # Never sample here: with nothing to read, that invents text.
    Fault.NO_TEXT: (SPLIT, PLAIN),
    Fault.MISMATCH: (SPLIT, PLAIN),
    Fault.TIMEOUT: (),
}


def tokens_for_retry(first: Attempt, layer: TextLayer) -> int | None:
    """A page that looped tends to ramble again, so its own text, if it has any, sets a limit."""
    if first.fault is Fault.LOOP and len(layer.letters) >= SHORTEST_FULL_TEXT_LAYER:
        return SPARE_TOKENS + TOKENS_PER_CHARACTER * len(layer.text)
    return None


def remedies_for(first: Attempt, dialect: Dialect, unavailable: Collection[Remedy]) -> list[Remedy]:
    """What may cure this reading, most promising first."""
    if first.fault is None or (first.fault is Fault.NO_TEXT and first.blocks):
        # The model saw only a picture; pressed for text, it would make some up.
        return []
    ruled_out = set(unavailable)
    reach = (dialect.ban_window - dialect.ban_size + 1) * CHARACTERS_PER_TOKEN
    if first.loop and not (first.loop.exact and first.loop.period <= reach):
        ruled_out.add(BAN)
    return [remedy for remedy in _LADDERS[first.fault] if remedy not in ruled_out]
