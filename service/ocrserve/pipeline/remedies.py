"""How to read a page differently after a reading went wrong."""

from collections.abc import Collection
from dataclasses import dataclass

from ocrserve.dialects import Dialect
from ocrserve.document import PageWarning
from ocrserve.pipeline.attempt import Attempt
from ocrserve.pipeline.judge import Fault

RETRY_TEMPERATURE = 0.4
RETRY_REPETITION_PENALTY = 1.05
CHARACTERS_PER_TOKEN = 5
"""On the high side, so that the ban is tried on every loop that it might reach."""


@dataclass(frozen=True)
class Remedy:
    description: str
    ban: bool = False
    split: bool = False
    sample: bool = False
    plain: bool = False

    def warning(self, cause: Fault) -> PageWarning:
        return PageWarning(
            "retried", f"The first reading failed ({cause}); this one was made {self.description}."
        )


FIRST_READING = Remedy("greedily")
BAN = Remedy("with the n-gram ban, which can alter text that really repeats", ban=True)
SPLIT = Remedy("in two halves", split=True)
SAMPLE = Remedy("by sampling", sample=True)
PLAIN = Remedy("in plain mode, so it has no boxes", plain=True)

_LADDERS = {
    Fault.LOOP: (BAN, SPLIT, SAMPLE, PLAIN),
    Fault.REPEATS: (SPLIT, PLAIN),
    Fault.TOKEN_LIMIT: (SPLIT, BAN, SAMPLE),
    # Never sample here: with nothing to read, that invents text.
    Fault.NO_TEXT: (SPLIT, PLAIN),
    Fault.MISMATCH: (SPLIT, PLAIN),
    Fault.TIMEOUT: (),
}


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
