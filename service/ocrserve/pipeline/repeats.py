"""Finds sentences that the model wrote more often than the page has them.

It can repeat a line a dozen times and then stop by itself, which is far too little to be a loop.
Only the page can tell that from a refrain: by its own text, or by how much ink it has.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ocrserve.document import Block, BlockType
from ocrserve.pipeline.judge import TextLayer, letters

SHORTEST_SENTENCE = 8
"""In letters. Labels and short answers recur on any form."""
SUSPICIOUS_SHARE = 0.3
"""The share of a reading that must be repeats before the page's ink is measured."""

_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]*\s*|[.!?。！？\n]+")
# Markup makes these longer than what is printed, and their rows do repeat.
_NOT_PROSE = (BlockType.TABLE, BlockType.FORMULA, BlockType.CODE)


class Repeats:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        sentences = Counter(
            letters(sentence)
            for block in blocks
            if block.type not in _NOT_PROSE
            for sentence in _SENTENCE.findall(block.content)
        )
        self.letter_count = sum(len(sentence) * times for sentence, times in sentences.items())
        self._times = {
            sentence: times
            for sentence, times in sentences.items()
            if times > 1 and len(sentence) >= SHORTEST_SENTENCE
        }

    def refuted_by(self, layer: TextLayer) -> dict[str, int]:
        """How often the PDF's own text has each sentence that was read more often."""
        counts = {sentence: layer.letters.count(sentence) for sentence in self._times}
        fewer = {text: count for text, count in counts.items() if 0 < count < self._times[text]}
        # The layer's order can hide a copy, but then the layer is as long as the reading.
        excess = self.letter_count - len(layer.letters)
        return fewer if 2 * excess >= self._surplus(fewer) else {}

    def doubtful(self, layer: TextLayer) -> dict[str, int]:
        """Once each, the repeated sentences that only the ink can vouch for, if they are many."""
        once = {sentence: 1 for sentence in self._times if sentence not in layer.letters}
        return once if self._surplus(once) >= SUSPICIOUS_SHARE * self.letter_count else {}

    def limited_to(self, allowed: Mapping[str, int]) -> list[Block]:
        """The blocks, with only the first copies of these sentences."""
        left = Counter(allowed)

        def first_copies(match: re.Match[str]) -> str:
            sentence = letters(match[0])
            left[sentence] -= 1
            return "" if sentence in allowed and left[sentence] < 0 else match[0]

        kept = []
        for block in self._blocks:
            if block.type in _NOT_PROSE or not block.content:
                kept.append(block)
            elif content := _SENTENCE.sub(first_copies, block.content).strip():
                kept.append(replace(block, content=content))
        return kept

    def _surplus(self, allowed: Mapping[str, int]) -> int:
        return sum(len(text) * (self._times[text] - count) for text, count in allowed.items())
