"""Printed lines as running text."""

import re
from collections.abc import Collection, Iterable

from ocrserve.boxes import height
from ocrserve.document import Word
from ocrserve.judge.layout.pieces import DROP_CAP
from ocrserve.similarity import UNSPACED, split_words
from ocrserve.witness import Line

SOFT_HYPHEN, EN_DASH = "\u00ad", "–"
HYPHENS = "-‐" + SOFT_HYPHEN
_UNSPACED = re.compile(f"[{UNSPACED}]")
_COMPOUND = re.compile(r"(?<!\w)\w++(?:-\w++)+")
_PLAIN_WORD = re.compile(r"\W*(?:\w+['’])?[^\W\d_]+")
"""It may follow an elided word, as in "l'exemple"."""
_AFTER_OPEN_HYPHEN = {"and", "or", "und", "oder", "bzw.", "och", "og"}
"""As in "pre- and post-war"."""


def join_lines(lines: Iterable[Line]) -> str:
    """The text of lines that are in reading order, with broken words made whole."""
    lines = list(lines)
    return joined(lines, compounds_in(lines))[0]


def compounds_in(lines: Iterable[Line]) -> set[str]:
    """Words with a hyphen of their own, which they keep when a line breaks there."""
    return {w.lower() for line in lines if "-" in line.text for w in _COMPOUND.findall(line.text)}


def joined(lines: Iterable[Line], compounds: Collection[str]) -> tuple[str, tuple[Word, ...]]:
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
            stem = _drop_cap(before, line) if beside else _stem(last, first, compounds)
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


def _stem(last: str, first: str, compounds: Collection[str]) -> str | None:
    """What stays of a line's last word if the next line completes it; otherwise None."""
    if last[-1] == EN_DASH and last[-2:-1].isalnum() and first[0].isalnum():
        return last
    if len(last) < 2 or last[-1] not in HYPHENS or _UNSPACED.match(first):
        return None
    if last[-1] == SOFT_HYPHEN:
        return last[:-1]
    if not (last[-2].isalnum() and first[0].isalnum()) or first in _AFTER_OPEN_HYPHEN:
        return None
    whole = _COMPOUND.search(last + first)
    syllables = _PLAIN_WORD.fullmatch(last[:-1]) and last[-2].islower() and first[0].islower()
    return last[:-1] if syllables and not (whole and whole[0].lower() in compounds) else last
