"""A prompt's first token."""

from collections.abc import Sequence
from itertools import dropwhile


def with_one_bos(tokens: Sequence[int], bos: int) -> list[int]:
    """DeepSeek's models write nothing without BOS, and tokenizer files differ on adding it."""
    return [bos, *dropwhile(lambda token: token == bos, tokens)]
