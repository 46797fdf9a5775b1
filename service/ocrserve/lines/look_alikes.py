"""Characters that the recogniser confidently mistakes for others of nearly the same shape."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ocrserve.lines.decoding import Phrase
from ocrserve.similarity import split_words

RINGS = ("O", "o")
"""At the start of a line, these are more often a radio button or a bullet."""

_KANA = re.compile("[ぁ-ゖァ-ヺ]{2}")
_KANJI = re.compile("[一-鿿]")
_CHINESE_WORD = re.compile("[一-鿿]{2}")
_LONG_VOWEL = re.compile("(?<=[ァ-ヺ])一(?![一-鿿つ])")
_SIGNS = {"十": "+", "一": "-", "二": "="}
"""Alone in a cell or a formula, on a page that has no Chinese word."""
_ONE = re.compile("(?<=[一-鿿、。])ー")


def with_look_alikes_marked(phrases: Sequence[Phrase]) -> list[Phrase]:
    """For one page. What its neighbours settle is put right, and the rest loses its score."""
    japanese = any(_KANA.search(phrase.text) for phrase in phrases)
    if not any(_CHINESE_WORD.search(phrase.text) for phrase in phrases):
        phrases = [replace(each, text=_SIGNS.get(each.text, each.text)) for each in phrases]
    return [_marked(phrase, japanese) for phrase in phrases]


def _marked(phrase: Phrase, japanese: bool) -> Phrase:
    text = _ONE.sub("一", _LONG_VOWEL.sub("ー", phrase.text))
    scores = (
        0.0 if (not index and word in RINGS) or (japanese and _is_chinese_only(word)) else score
        for index, (word, score) in enumerate(zip(split_words(text), phrase.scores, strict=True))
    )
    return replace(phrase, text=text, scores=tuple(scores))


def _is_chinese_only(word: str) -> bool:
    """Such as 纳 for 納: Japan's character set does not have it."""
    return bool(_KANJI.match(word)) and not word.encode("cp932", "ignore")
