"""Pauses drafts that do not pay, for twice as long each time that they fail again."""

BREAK_EVEN = 1.6
"""Tokens a round below which plain steps are faster."""
FIRST_EVIDENCE = 48
"""Rounds of single requests before drafts first pause. A few may hold only a box's numbers."""
LONGEST_PAUSE = 32
"""Steps without drafts before they are tried again."""


class Pause:
    def __init__(self) -> None:
        self._length = self._waited = self._tokens = self._rounds = 0

    def holds_this_step(self) -> bool:
        self._waited += 1
        return self._waited <= self._length

    def restart(self) -> None:
        """A step with drafts has been scheduled."""
        self._waited = 0

    def note(self, tokens: int, rounds: int) -> None:
        self._tokens += tokens
        self._rounds += rounds

    def decide(self) -> None:
        if self._rounds >= (1 if self._length else FIRST_EVIDENCE):
            paid = self._tokens >= BREAK_EVEN * self._rounds
            self._length = 0 if paid else min(2 * self._length + 1, LONGEST_PAUSE)
            self._tokens = self._rounds = 0
