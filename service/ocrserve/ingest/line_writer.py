"""Spells out a row of glyphs as a line of the witness."""

from itertools import pairwise
from statistics import median
from unicodedata import combining

import numpy as np

from ocrserve.document import Box, Origin, Word
from ocrserve.ingest.glyphs import Glyphs
from ocrserve.ingest.runs import SPACE, WIDE_GAP, GlyphRun
from ocrserve.ingest.spelling import ACCENTS, RIGHT_TO_LEFT, in_logical_order, spelt
from ocrserve.ingest.superscripts import Superscripts
from ocrserve.similarity import split_words
from ocrserve.witness import Line

BOLD_SHARE = 0.75
MONOSPACED_SPACE = 0.2
"""TeX's listings spread a word's letters by 0.15, and the prose round code has spaces of 0.25."""
BULLETS = frozenset("•◦‣⁃▪■●○")


class LineWriter:
    """Spells out runs of one page's glyphs."""

    def __init__(self, glyphs: Glyphs, maths: np.ndarray, shape: tuple[int, ...]) -> None:
        self._text: list[str] = glyphs.text.tolist()
        self._lefts: list[float] = glyphs.cell[:, 0].tolist()
        self._rights: list[float] = glyphs.cell[:, 2].tolist()
        self._centres: list[float] = glyphs.outline[:, ::2].mean(axis=1).tolist()
        self._origins: list[float] = glyphs.origin[:, 0].tolist()
        self._order: list[int] = glyphs.order.tolist()
        self._spaced: list[bool] = glyphs.spaced.tolist()
        bold = glyphs.outlined | np.array([font.bold for font in glyphs.font.tolist()])
        self._bold: set[int] = set(np.flatnonzero(bold).tolist())
        self._maths: set[int] = set(np.flatnonzero(maths).tolist())
        # PDFium moves the spaces as it reorders right-to-left text.
        self._spaces_true = not RIGHT_TO_LEFT.search("".join(self._text))
        self._superscripts = Superscripts(glyphs)
        self._height, self._width = shape

    def is_overprint(self, run: GlyphRun, last: GlyphRun) -> bool:
        """Whether `run` only prints `last` again, which makes that bold."""
        again = run.left - last.left < SPACE * run.em and self._raw(run) == self._raw(last)
        if again:
            self._bold.update(last.members)
        return again

    def is_accent(self, run: GlyphRun, last: GlyphRun) -> bool:
        """PDFium may list an accent long after its letter, which makes it a run of its own."""
        return run.left < last.right and ACCENTS.keys() >= set(self._raw(run))

    def is_bullet(self, run: GlyphRun) -> bool:
        return len(run.members) == 1 and self._text[run.members[0]] in BULLETS

    def line(self, runs: list[GlyphRun], members: list[int]) -> Line | None:
        for index, text in self._superscripts.in_line(runs, members):
            self._text[index] = text
        reverse = not self._spaces_true and any(
            RIGHT_TO_LEFT.search(self._text[index]) for index in members
        )
        groups = self._groups(runs)
        texts = [self._printed(group, reverse) for group in groups]
        spellings, words = [], []
        for index, text in in_logical_order(texts) if reverse else enumerate(texts):
            spellings.append(spelt(text))
            words += self._words(spellings[-1], groups[index], reverse)
        if not words:
            return None
        return Line(
            " ".join(filter(None, spellings)),
            tuple(words),
            self._box(runs),
            Origin.TEXT_LAYER,
            maths=not self._maths.isdisjoint(members),
            bold=len(self._bold.intersection(members)) > BOLD_SHARE * len(members),
        )

    def _raw(self, run: GlyphRun) -> list[str]:
        return [self._text[index] for index in run.members]

    def _groups(self, runs: list[GlyphRun]) -> list[list[GlyphRun]]:
        """The runs between one space and the next."""
        gaps = [(b.left - a.right) / min(a.em, b.em) for a, b in pairwise(runs)]
        singles = [self._text[run.members[0]] for run in runs if len(run.members) == 1]
        # A heading or a code in spaced letters falls apart into many runs, most of them single.
        # Digits alone, and letters that are more than an em apart, are a table's entries.
        letters, digits = (sum(map(test, singles)) for test in (str.isalpha, str.isdecimal))
        is_spaced = letters > 2 and 2 * (letters + digits) > len(runs)
        tracking = median(gaps) if is_spaced and min(gaps) < 1 else 0
        groups = [runs[:1]]
        for gap, (before, after) in zip(gaps, pairwise(runs), strict=True):
            # Italics and tight setting can close the gap of a space.
            last, first = before.members[-1], after.members[0]
            known = self._spaced[first] or (
                not tracking and self._order[first] - self._order[last] == 2
            )
            space = SPACE
            if before.pitch and after.pitch:
                known, space = self._spaced[first], MONOSPACED_SPACE
            if not -WIDE_GAP < gap <= space + tracking or (known and self._spaces_true):
                groups.append([])
            groups[-1].append(after)
        return groups

    def _printed(self, runs: list[GlyphRun], reverse: bool) -> str:
        raw = [self._text[index] for run in runs for index in run.members]
        if reverse or not ACCENTS.keys().isdisjoint(raw):
            raw = [text for text, _, _ in self._clusters(runs, reverse)]
        return "".join(raw)

    def _clusters(self, runs: list[GlyphRun], reverse: bool) -> list[tuple[str, float, float]]:
        """Each glyph's text with its accents, and its left and right, from left to right."""
        members = [index for run in runs for index in run.members]
        text, lefts, rights = self._text, self._lefts, self._rights
        marks = [
            i for i in members if text[i] in ACCENTS or (reverse and any(map(combining, text[i])))
        ]
        accents: dict[int, str] = {}
        bases = [i for i in members if text[i].isalpha() and i not in marks] if marks else []
        for mark in marks if bases else ():
            centre = self._centres[mark]
            sharing = [i for i in bases if self._origins[i] == self._origins[mark]]
            base = min(sharing or bases, key=lambda i: max(lefts[i] - centre, centre - rights[i]))
            if text[mark] not in ACCENTS or lefts[base] < centre < rights[base]:
                accents[base] = accents.get(base, "") + ACCENTS.get(text[mark], text[mark])
                members.remove(mark)
        if not reverse:
            return [(text[i] + accents.get(i, ""), lefts[i], rights[i]) for i in members]
        # The letters of a ligature share a box, and are listed as they are read.
        members.sort(key=lambda i: (self._centres[i], -i if RIGHT_TO_LEFT.match(text[i]) else i))
        return [(accents.get(i, "") + text[i], lefts[i], rights[i]) for i in members]

    def _words(self, text: str, runs: list[GlyphRun], reverse: bool) -> list[Word]:
        parts, whole = split_words(text), self._box(runs)
        if len(parts) == 1:
            return [Word(text, whole)]
        clusters = self._clusters(runs, reverse)
        spans = [cluster[1:] for cluster in clusters for _ in spelt(cluster[0])]
        if len(spans) != len(text):
            return [Word(part, whole) for part in parts]
        ends = np.cumsum([0, *map(len, parts)]).tolist()
        return [
            Word(part, self._within(spans[start][0], spans[end - 1][1], whole))
            for part, (start, end) in zip(parts, pairwise(ends), strict=True)
        ]

    def _box(self, runs: list[GlyphRun]) -> Box:
        first = runs[0]
        top, right, bottom = first.top, first.right, first.bottom
        for run in runs[1:]:
            top, right, bottom = min(top, run.top), max(right, run.right), max(bottom, run.bottom)
        return (
            max(first.left / self._width, 0.0),
            max(top / self._height, 0.0),
            min(right / self._width, 1.0),
            min(bottom / self._height, 1.0),
        )

    def _within(self, left: float, right: float, box: Box) -> Box:
        """The part of a box between these columns of pixels."""
        return max(left / self._width, 0.0), box[1], min(right / self._width, 1.0), box[3]
