"""DeepSeek's n-gram ban, as plain data and a plain function. `decode` applies it in vLLM.

A request asks for it with `extra_args={"ocrserve_ban": {"size": 20, "window": 90, "exempt": []}}`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

BAN_KEY = "ocrserve_ban"
MAX_WINDOW = 1024
MAX_EXEMPT = 16


def _is_integer_within(value: Any, least: int, most: int) -> bool:
    return type(value) is int and least <= value <= most


@dataclass(frozen=True)
class TokenBan:
    """No token may complete a run of `size` that lies within the last `window` output tokens."""

    size: int
    window: int
    exempt: frozenset[int] = frozenset()

    @classmethod
    def from_extra_args(cls, extra_args: Mapping[str, Any] | None) -> Self | None:
        """The ban that a request asks for, if any. Raises ValueError."""
        asked = (extra_args or {}).get(BAN_KEY)
        if asked is None:
            return None
        if not isinstance(asked, Mapping) or not asked.keys() <= {"size", "window", "exempt"}:
            raise ValueError(f"{BAN_KEY} takes an object with size, window and exempt.")
        size, window, exempt = asked.get("size"), asked.get("window"), asked.get("exempt", ())
        if not all(_is_integer_within(value, 1, MAX_WINDOW) for value in (size, window)):
            raise ValueError(f"{BAN_KEY}: size and window are integers from 1 to {MAX_WINDOW}.")
        if (
            not isinstance(exempt, list | tuple)
            or len(exempt) > MAX_EXEMPT
            or not all(_is_integer_within(token, 0, 2**31 - 1) for token in exempt)
        ):
            raise ValueError(f"{BAN_KEY}: exempt is a list of at most {MAX_EXEMPT} token ids.")
        return cls(asked["size"], asked["window"], frozenset(exempt))

    @property
    def can_fire(self) -> bool:
        """As in the reference, a size of one bans nothing."""
        return 1 < self.size <= self.window

    def banned(self, output: Sequence[int]) -> set[int]:
        """The tokens that may not follow `output`, which holds no prompt."""
        recent = output[-self.window :]
        if not self.can_fire or len(recent) < self.size:
            return set()
        stem = self.size - 1
        tail, last = recent[-stem:], recent[-1]
        return {
            recent[end]
            for end in range(stem, len(recent))
            if recent[end - 1] == last and recent[end - stem : end] == tail
        } - self.exempt


Ban = TokenBan  # Its released name.
