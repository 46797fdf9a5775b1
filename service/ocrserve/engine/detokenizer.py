"""An answer's text, decoded a chunk at a time.

vLLM decodes each token by itself on the event loop, which takes several milliseconds a page.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

UNFINISHED = "\ufffd"


def is_context_free(tokenizer: Any) -> bool:
    """A byte-level token means the same wherever it stands. Others lose a space at the start."""
    decoder = getattr(getattr(tokenizer, "backend_tokenizer", None), "decoder", None)
    return type(decoder).__name__ == "ByteLevel"


@lru_cache(maxsize=1)
def token_texts(backend: Any) -> list[str]:
    """By token. The first call decodes the whole vocabulary, so make it at start-up."""
    tokens = [[token] for token in range(max(backend.get_vocab().values()) + 1)]
    return backend.decode_batch(tokens, skip_special_tokens=False)


class Detokenizer:
    def __init__(self, tokenizer: Any) -> None:
        self._decode = tokenizer.backend_tokenizer.decode
        self._texts = token_texts(tokenizer.backend_tokenizer)
        self._held: list[int] = []

    def feed(self, tokens: Sequence[int], finish: str | None) -> str:
        """The new text. A chunk that ends inside a character waits for the next."""
        self._held += tokens[:-1] if finish == "stop" else tokens
        texts = self._texts  # A model's vocabulary may be padded beyond its tokenizer's.
        text = "".join([texts[token] for token in self._held if token < len(texts)])
        if UNFINISHED in text:  # Some tokens hold only a part of a character.
            text = self._decode(self._held, skip_special_tokens=False)
        if text.endswith(UNFINISHED) and not finish:
            return ""
        self._held = []
        return text
