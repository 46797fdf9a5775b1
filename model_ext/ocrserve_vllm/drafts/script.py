"""Scripts as plain data: how they are written, encoded and attached to a request.

A script is text that the answer may contain, in any order. A request names its own with
`extra_args={"ocrserve_draft": {"key": "any unique name", "script": packed}}`.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ocrserve_vllm.repetition import BAN_KEY

Codes = NDArray[np.int32]

DRAFT_KEY = "ocrserve_draft"
MOST_DRAFTED = 8
"""Tokens in one draft; sixteen are accepted hardly more often."""
ROUND_TOKENS = 1 + MOST_DRAFTED
"""The most that a request gains in one round: its draft, and the model's own next token."""
MOST_SCRIPT_TOKENS = 6144

# In a script's text these characters stand for the codes below.
BREAK_MARK, NUMBER_MARK, START_MARK = "\ue000", "\ue001", "\ue002"
BREAK, NUMBER, START = -1, -2, -3
"""The end of a passage, any number, and the start of the answer. None is ever drafted."""

# A code is a token's id, and above it one more than the number that the token spells, if any.
TOKEN_BITS = 20
TOKEN_MASK = 2**TOKEN_BITS - 1
_NUMBERS = 1000


class ScriptEncoder:
    """Safe to use from several threads."""

    def __init__(self, tokenizer_json: str) -> None:
        from tokenizers import AddedToken, Tokenizer  # It comes with vLLM.

        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        marks = {BREAK_MARK: BREAK, NUMBER_MARK: NUMBER, START_MARK: START}
        self._tokenizer.add_special_tokens([AddedToken(mark, normalized=False) for mark in marks])
        self._marks = {self._tokenizer.token_to_id(mark): code for mark, code in marks.items()}

    def number_tokens(self) -> list[tuple[int, int]]:
        """Each token that spells a number, with that number."""
        tokens = ((self._tokenizer.token_to_id(str(value)), value) for value in range(_NUMBERS))
        return [(token, value) for token, value in tokens if token is not None]

    def pack(self, script: str) -> bytes:
        # Unlike `encode`, this lets go of the GIL.
        (encoded,) = self._tokenizer.encode_batch_fast([script], add_special_tokens=False)
        tokens = np.array(encoded.ids[:MOST_SCRIPT_TOKENS], dtype=np.int32)
        for token, code in self._marks.items():
            tokens[tokens == token] = code
        return tokens.tobytes()


def asked_for(params: Any) -> tuple[str, bytes] | None:
    """The key and the packed script of a request that is to be drafted.

    Only plain greedy requests are: the ban, penalties and sampling choose one token at a time.
    """
    extra = params.extra_args or {}
    if DRAFT_KEY not in extra or BAN_KEY in extra:
        return None
    if params.temperature or params.repetition_penalty != 1:
        return None
    return extra[DRAFT_KEY]["key"], extra[DRAFT_KEY]["script"]


class Scripts:
    """A worker's scripts. A revision may come before its request does, or after it has ended."""

    def __init__(
        self, vocabulary_size: int, number_tokens: Sequence[Sequence[int]], most_revisions: int
    ) -> None:
        self.table = np.arange(vocabulary_size, dtype=np.int32)
        """Each token's code."""
        for token, value in number_tokens:
            self.table[token] |= (value + 1) << TOKEN_BITS
        self._revisions: dict[str, bytes] = {}
        self._most_revisions = most_revisions
        self._unpack = lru_cache(most_revisions)(self.unpack)

    def revise(self, key: str, packed: bytes) -> None:
        self._revisions[key] = packed
        if len(self._revisions) > self._most_revisions:
            del self._revisions[next(iter(self._revisions))]

    def latest(self, key: str, packed: bytes) -> Codes:
        return self._unpack(self._revisions.get(key, packed))

    def unpack(self, packed: bytes) -> Codes:
        """The script's codes, closed by START. What is no token of this model becomes a break."""
        tokens = np.frombuffer(packed, np.int32, min(len(packed) // 4, MOST_SCRIPT_TOKENS))
        codes = np.where((tokens == NUMBER) | (tokens == START), tokens, BREAK)
        known = (tokens >= 0) & (tokens < len(self.table))
        codes[known] = self.table[tokens[known]]
        return np.append(codes, START).astype(np.int32)
