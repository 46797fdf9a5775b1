"""Spells out a row of glyphs as a line of the witness."""

from itertools import pairwise
from statistics import median
from unicodedata import combining

import numpy as np

from ocrserve.document import Box, Origin, Word
from ocrserve.ingest.glyphs import Glyphs
from ocrserve.ingest.runs import SPACE, WIDE_GAP, GlyphRun
from ocrserve.ingest.spelling import ACCENTS, RIGHT_TO_LEFT, in_logical_order, spelt
from ocrserve.similarity import split_words
from ocrserve.witness import Line

BOLD_SHARE = 0.75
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
        self._bold = glyphs.outlined | np.array([font.bold for font in glyphs.font.tolist()])
        self._maths = maths
        # PDFium moves the spaces as it reorders right-to-left text.
        self._spaces_true = not RIGHT_TO_LEFT.search("".join(self._text))
        self._height, self._width = shape

    def is_overprint(self, run: GlyphRun, last: GlyphRun) -> bool:
        """Whether `run` only prints `last` again, which makes that bold."""
        again = run.left - last.left < SPACE * run.em and self._raw(run) == self._raw(last)
        if again:
            self._bold[last.members] = True
        return again

    def is_accent(self, run: GlyphRun, last: GlyphRun) -> bool:
        """PDFium may list an accent long after its letter, which makes it a run of its own."""
        return run.left < last.right and ACCENTS.keys() >= set(self._raw(run))

    def is_bullet(self, run: GlyphRun) -> bool:
        return len(run.members) == 1 and self._text[run.members[0]] in BULLETS

    def line(self, runs: list[GlyphRun], members: list[int]) -> Line | None:
        reverse = RIGHT_TO_LEFT.search("".join([self._text[index] for index in members]))
        groups = self._groups(runs)
        clusters = [self._clusters(group, bool(reverse)) for group in groups]
        texts = ["".join([text for text, _, _ in group]) for group in clusters]
        spellings, words = [], []
        for index, text in in_logical_order(texts) if reverse else enumerate(texts):
            spellings.append(spelt(text))
            words += self._words(spellings[-1], clusters[index], groups[index])
        if not words:
            return None
        return Line(
            " ".join(filter(None, spellings)),
            tuple(words),
            self._box(runs[0].left, max([run.right for run in runs]), runs),
            Origin.TEXT_LAYER,
            maths=bool(self._maths[members].any()),
            bold=bool(self._bold[members].mean() > BOLD_SHARE),
        )

    def _raw(self, run: GlyphRun) -> list[str]:
        return [self._text[index] for index in run.members]

    def _groups(self, runs: list[GlyphRun]) -> list[list[GlyphRun]]:
        """The runs between one space and the next."""
        gaps = [(b.left - a.right) / min(a.em, b.em) for a, b in pairwise(runs)]
        singles = sum(len(run.members) == 1 and self._raw(run)[0].isalpha() for run in runs)
        # A heading in spaced letters falls apart into many runs, most of them single letters.
        tracking = median(gaps) if singles > max(len(runs) / 2, 2) else 0
        groups = [runs[:1]]
        for gap, (before, after) in zip(gaps, pairwise(runs), strict=True):
            # Italics and tight setting can close the gap of a space.
            last, first = before.members[-1], after.members[0]
            known = self._spaced[first] or (
                not tracking and self._order[first] - self._order[last] == 2
            )
            if pitch := min(before.pitch, after.pitch):
                known = self._spaced[first]
            if not -WIDE_GAP < gap <= max(SPACE + tracking, pitch - SPACE) or (
                known and self._spaces_true
            ):
                groups.append([])
            groups[-1].append(after)
        return groups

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

    def _words(
        self, text: str, clusters: list[tuple[str, float, float]], runs: list[GlyphRun]
    ) -> list[Word]:
        parts = split_words(text)
        whole = runs[0].left, max([run.right for run in runs])
        if len(parts) == 1:
            return [Word(text, self._box(*whole, runs))]
        spans = [cluster[1:] for cluster in clusters for _ in spelt(cluster[0])]
        if len(spans) != len(text):
            return [Word(part, self._box(*whole, runs)) for part in parts]
        ends = np.cumsum([0, *map(len, parts)]).tolist()
        return [
            Word(part, self._box(spans[start][0], spans[end - 1][1], runs))
            for part, (start, end) in zip(parts, pairwise(ends), strict=True)
        ]

    def _box(self, left: float, right: float, runs: list[GlyphRun]) -> Box:
        top, bottom = min([run.top for run in runs]), max([run.bottom for run in runs])
        return (
            max(left / self._width, 0.0),
            max(top / self._height, 0.0),
            min(right / self._width, 1.0),
            min(bottom / self._height, 1.0),
        )
