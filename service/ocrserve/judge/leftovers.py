"""Tells a lost sentence from the print of a formula, which matches no words either."""

import re
from collections.abc import Container, Sequence
from functools import cached_property

from rapidfuzz import fuzz

from ocrserve.document import Origin
from ocrserve.judge.kinds import SHORTEST_WORD
from ocrserve.judge.passages import Passage, Token, is_sure, key_of, printed_words
from ocrserve.similarity import UNSPACED, letters
from ocrserve.witness import Line

MISSPELT = 80
"""In percent: the likeness from which the model's word is taken for the printed one."""

_WORD = re.compile(rf"[a-zA-ZÀ-ÖØ-öø-ſЀ-ӿ]{{{SHORTEST_WORD},}}|[{UNSPACED}]{{2}}")
"""Not in Greek letters or in the italics that Unicode has for maths, which are symbols."""


class Leftovers:
    """What the model wrote and no print was found for. Its formulas are most of that."""

    def __init__(self, passages: Sequence[Passage], matched: Container[Token]) -> None:
        self._passages, self._matched = passages, matched

    def lack_a_word_of(self, line: Line) -> bool:
        """Then the model did not write this line, not even inside a formula."""
        texts = (word.text for word in printed_words(line) if is_sure(word))
        return line.trusted and self.lack_a_word_in(" ".join(texts) if line.scores else line.text)

    def lack_a_word_in(self, text: str) -> bool:
        return any(map(self._lack, _WORD.findall(text)))

    def lack(self, line: Line) -> bool:
        """It is typed as text, and is no part of a formula, as a row of numerators may be."""
        key, is_text = letters(line.text), line.source is Origin.TEXT_LAYER and not line.maths
        return is_text and len(key) >= SHORTEST_WORD and not key.isdigit() and self._lack(key)

    def _lack(self, text: str) -> bool:
        key = letters(text)
        # Padded, since the shorter text is looked for in the longer.
        return fuzz.partial_ratio(key, self._letters.ljust(len(key) + 1)) < MISSPELT

    @cached_property
    def _letters(self) -> str:
        """With the names of LaTeX's commands, as some are printed, and without them."""
        left = [t for passage in self._passages for t in passage.tokens if t not in self._matched]
        return letters("".join(token.text for token in left)) + key_of(left)
