"""Pauses drafts that do not pay, for twice as long each time that they fail again."""

BREAK_EVEN = 1.6
"""Tokens a round below which plain steps are faster."""
FIRST_EVIDENCE = 8
"""Steps of single requests before drafts first pause. One alone may hold only a box's numbers."""
LONGEST_PAUSE = 32
"""Steps without drafts before they are tried again."""


class Pause:
    def __init__(self) -> None:
        self._length = self._waited = 0
        self._tokens_a_round: list[float] = []

    def holds_this_step(self) -> bool:
        self._waited += 1
        return self._waited <= self._length

    def restart(self) -> None:
        """A step with drafts has been scheduled."""
        self._waited = 0

    def note(self, tokens_a_round: float) -> None:
        self._tokens_a_round.append(tokens_a_round)

    def decide(self) -> None:
        if len(self._tokens_a_round) >= (1 if self._length else FIRST_EVIDENCE):
            yields, self._tokens_a_round = self._tokens_a_round, []
            paid = sum(yields) >= BREAK_EVEN * len(yields)
            self._length = 0 if paid else min(2 * self._length + 1, LONGEST_PAUSE)
