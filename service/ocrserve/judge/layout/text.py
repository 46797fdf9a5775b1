"""Printed lines as running text."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from ocrserve.boxes import height
from ocrserve.document import Word
from ocrserve.judge.layout.pieces import DROP_CAP
from ocrserve.similarity import UNSPACED, split_words
from ocrserve.witness import Line

SOFT_HYPHEN, EN_DASH = "\u00ad", "–"
HYPHENS = "-‐" + SOFT_HYPHEN
_UNSPACED = re.compile(f"[{UNSPACED}]")
_COMPOUND = re.compile(r"(?<!\w)\w++(?:-\w++)+")
_UNBROKEN = re.compile(r"(?<!\w)\w++(?!-\n)")
_PLAIN_WORD = re.compile(r"\W*(?:\w+['’])?[^\W\d_]+")
"""It may follow an elided word, as in "l'exemple"."""
_AFTER_OPEN_HYPHEN = {"and", "or", "und", "oder", "bzw.", "och", "og"}
"""As in "pre- and post-war"."""


class Vocabulary:
    """A page's words, which tell a compound's own hyphen from one that only breaks a line."""

    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self._text = "\n".join(line.text.strip() for line in lines).lower()

    def keeps_hyphen(self, last: str, first: str) -> bool:
        """The page has the compound, or has both halves elsewhere and never as one word."""
        last, first = last.lower(), first.lower()
        if (whole := _COMPOUND.search(last + first)) and whole[0] in self._compounds:
            return True
        head, tail = _UNBROKEN.findall(last)[-1], _UNBROKEN.findall(first)[0]
        return head in self._words and self._words[tail] > 1 and head + tail not in self._words

    @cached_property
    def _compounds(self) -> set[str]:
        return set(_COMPOUND.findall(self._text))

    @cached_property
    def _words(self) -> Counter[str]:
        return Counter(_UNBROKEN.findall(self._text))


def join_lines(lines: Iterable[Line]) -> str:
    """The text of lines that are in reading order, with broken words made whole."""
    lines = list(lines)
    return joined(lines, Vocabulary(lines))[0]


def joined(lines: Iterable[Line], vocabulary: Vocabulary) -> tuple[str, tuple[Word, ...]]:
    """A word that was broken has the box of its first part."""
    parts: list[str] = []
    words: list[Word] = []
    before: Line | None = None
    for line in lines:
        text = line.text.strip()
        if not text:
            continue
        own = line.words or tuple(map(Word, split_words(text)))
        if before is not None:
            last, first = words[-1].text, own[0].text
            beside = _beside(before, line)
            stem = _drop_cap(before, line) if beside else _stem(last, first, vocabulary)
            if stem is not None:
                # A word can be broken more than once, so it is the stem's end that counts.
                parts[-1] = parts[-1][: len(parts[-1]) - len(last) + len(stem)]
                words[-1], own = Word(stem + first, words[-1].box), own[1:]
            elif beside or not (_UNSPACED.match(last[-1]) or _UNSPACED.match(first)):
                parts.append(" ")
        parts.append(text)
        words += own
        before = line
    return "".join(parts), tuple(words)


def _beside(one: Line, other: Line) -> bool:
    """On one printed line, whether that runs across the page or down it."""
    a, b = one.box, other.box
    near, far = (0, 2) if len(one.words) > 1 and a[3] - a[1] > 2 * (a[2] - a[0]) else (1, 3)
    shared = min(a[far], b[far]) - max(a[near], b[near])
    return shared > min(a[far] - a[near], b[far] - b[near]) / 2


def _drop_cap(before: Line, line: Line) -> str | None:
    """A large first letter that is no word by itself."""
    large = len(before.text) == 1 and height(before.box) > DROP_CAP * height(line.box)
    joins = large and before.text.isupper() and before.text not in "AI" and line.text[0].isalpha()
    return before.text if joins and not _UNSPACED.match(line.text) else None


def _stem(last: str, first: str, vocabulary: Vocabulary) -> str | None:
    """What stays of a line's last word if the next line completes it; otherwise None."""
    if last[-1] == EN_DASH and last[-2:-1].isalnum() and first[0].isalnum():
        return last
    if len(last) < 2 or last[-1] not in HYPHENS or _UNSPACED.match(first):
        return None
    if last[-1] == SOFT_HYPHEN:
        return last[:-1]
    if not (last[-2].isalnum() and first[0].isalnum()) or first in _AFTER_OPEN_HYPHEN:
        return None
    syllables = _PLAIN_WORD.fullmatch(last[:-1]) and last[-2].islower() and first[0].islower()
    return last[:-1] if syllables and not vocabulary.keeps_hyphen(last, first) else last
