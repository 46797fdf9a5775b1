"""Tells a difference's plain text from its formulas, which are the model's alone."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from ocrserve.judge import kinds
from ocrserve.judge.alignment import Difference
from ocrserve.judge.passages import Printed, Token

_SPELT = re.compile(r"\W?[A-ZÀ-ÞЀ-Я]?[a-zß-öø-ſа-џ]{2,}\W{0,2}")


def parted(whole: Difference) -> list[Difference]:
    """The plain text at either end of a formula's difference is a difference of its own."""
    tokens, words = whole.tokens, whole.words
    if not any(token.maths for token in tokens):
        return [whole]
    # At least one word is the formula's print.
    head = _plain_pairs(tokens, words[:-1])
    tail = _plain_pairs(tokens[::-1], words[:head:-1])
    stop, end = len(tokens) - tail, len(words) - tail
    sides = [
        (tokens[:head], words[:head]),
        (tokens[head:stop], words[head:end]),
        (tokens[stop:], words[end:]),
    ]
    parts = [Difference(whole.passage, some, others, None, None) for some, others in sides if some]
    parts[0].before, parts[-1].after = whole.before, whole.after
    return parts


def are_spelt(words: Iterable[Token | Printed]) -> bool:
    """As words of prose are. A product of variables, or a function with its argument, is not."""
    return all(_SPELT.fullmatch(word.text) for word in words)


def _plain_pairs(tokens: Sequence[Token], words: Sequence[Printed]) -> int:
    """How many of each, from the start, are two readings of one word or number."""

    def is_plain(pair: tuple[Token, Printed]) -> bool:
        token, word = pair
        return not token.maths and (are_spelt(pair) or kinds.differ_in_digits([token], [word]))

    return len(list(takewhile(is_plain, zip(tokens, words, strict=False))))
