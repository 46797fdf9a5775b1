"""Glyphs to words, and words to the witness's lines. Lengths are in ems unless they are boxes."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from statistics import median
from unicodedata import combining

import numpy as np

from ocrserve.document import Box, Origin, Word
from ocrserve.ingest.glyphs import ASCENT, DESCENT, Glyphs
from ocrserve.ingest.ink import CLEAR_CONTRAST
from ocrserve.ingest.spelling import ACCENTS, RIGHT_TO_LEFT, in_logical_order, spelt
from ocrserve.similarity import split_words
from ocrserve.witness import Line

SPACE = 0.15
"""The narrowest gap between words."""
WIDE_GAP, WIDEST_SPACE = 0.7, 3
"""Between these, a gap is a space of justified prose unless it runs on through other lines."""
SAME_LINE = 0.5
"""How far a superscript or subscript is from the baseline at most."""
MOSTLY = 0.75
BULLETS = frozenset("•◦‣⁃▪■●○")


@dataclass(slots=True)
class _Run:
    """Glyphs with no space between them."""

    members: list[int]
    left: float
    top: float
    right: float
    bottom: float
    baseline: float
    em: float
    shown: bool
    pitch: float
    """Every glyph's width in a monospaced font, and so that of its spaces; else 0."""


def text_lines(
    glyphs: Glyphs, shown: np.ndarray, sound: np.ndarray, maths: np.ndarray, grey: np.ndarray
) -> tuple[Line, ...]:
    """`glyphs` are upright in the picture `grey`; each of the flags has an entry for each.

    A word that is hidden in part is left out, and so is a line with an unsound glyph.
    """
    if not len(glyphs):
        return ()
    writer = _Writer(glyphs, maths, grey.shape)
    rows = _rows([run for run in _runs(glyphs, shown) if run.shown], writer)
    lines = []
    for runs in _parted(rows, grey, writer):
        members = [index for run in runs for index in run.members]
        if sound[members].all() and (line := writer.line(runs, members)):
            lines.append(line)
    return tuple(sorted(lines, key=lambda line: (line.box[1], line.box[0])))


def _runs(glyphs: Glyphs, shown: np.ndarray) -> list[_Run]:
    # Where the PDF gives a glyph's text separately, PDFium knows only its ink and its origin.
    left, right = np.minimum(glyphs.cell[:, 0], glyphs.origin[:, 0]), glyphs.cell[:, 2]
    baseline, em = glyphs.origin[:, 1], glyphs.em
    larger = np.maximum(em[1:], em[:-1])
    gap = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
    apart = (gap > WIDE_GAP * larger) | (abs(np.diff(baseline)) > SAME_LINE * larger)
    if RIGHT_TO_LEFT.search("".join(glyphs.text)):
        apart |= gap > SPACE * larger  # PDFium moves the spaces as it reorders such text.
    else:
        apart |= (np.diff(glyphs.order) > 1) & (gap > -SPACE * larger)
    # Chinese has no spaces, and a covered character must not take its whole line along.
    for index in np.flatnonzero(shown[1:] != shown[:-1]):
        apart[index] |= len(split_words("".join(glyphs.text[index : index + 2]))) > 1
    starts = np.flatnonzero(np.r_[True, apart])
    largest = np.maximum.reduceat(em, starts)
    is_largest = em == np.repeat(largest, np.diff(starts, append=len(em)))
    columns = (
        np.minimum.reduceat(left, starts),
        np.minimum.reduceat(np.minimum(baseline - ASCENT * em, glyphs.outline[:, 1]), starts),
        np.maximum.reduceat(right, starts),
        np.maximum.reduceat(np.maximum(baseline + DESCENT * em, glyphs.outline[:, 3]), starts),
        np.maximum.reduceat(np.where(is_largest, baseline, -np.inf), starts),
        largest,
        np.logical_and.reduceat(shown, starts),
        _pitches(glyphs)[starts],
    )
    members = (list(range(start, end)) for start, end in pairwise([*starts.tolist(), len(em)]))
    return list(map(_Run, members, *(column.tolist() for column in columns)))


def _pitches(glyphs: Glyphs) -> np.ndarray:
    pitches, widths = np.zeros(len(glyphs)), (glyphs.cell[:, 2] - glyphs.cell[:, 0]) / glyphs.em
    for members in glyphs.by_font():
        letters = members[[text.isascii() and text.isalpha() for text in glyphs.text[members]]]
        if len(set(glyphs.text[letters]) & set("fijlrt")) and np.ptp(widths[letters]) < SPACE / 4:
            pitches[members] = widths[letters[0]]
    return pitches


def _rows(runs: list[_Run], writer: "_Writer") -> list[list[_Run]]:
    """Chains from left to right, whatever the order in which the page paints them."""
    band = max(float(np.median([run.em for run in runs] or [1])), 1)
    open_rows: defaultdict[int, list[list[_Run]]] = defaultdict(list)
    rows = []
    for run in sorted(runs, key=lambda run: run.left):
        level = int(run.baseline // band)
        near = [
            (abs(run.baseline - last.baseline), id(row), row)
            for row in (*open_rows[level - 1], *open_rows[level], *open_rows[level + 1])
            if abs(run.baseline - (last := row[-1]).baseline) < SAME_LINE * max(run.em, last.em)
            and run.left - last.right < WIDEST_SPACE * min(run.em, last.em)
            and max(run.em, last.em) < WIDEST_SPACE * min(run.em, last.em)
        ]
        if not near:
            rows.append([run])
            open_rows[level].append(rows[-1])
        elif not writer.is_overprint(run, (row := min(near)[2])[-1]):
            row.append(run)
    return rows


def _parted(rows: list[list[_Run]], grey: np.ndarray, writer: "_Writer") -> list[list[_Run]]:
    """The rows, cut between cells and columns."""
    runs = sorted((run for row in rows for run in row), key=lambda run: run.baseline)
    baselines = [run.baseline for run in runs]
    parts = []
    for row in rows:
        gaps = [after.left - before.right for before, after in pairwise(row)]
        parts.append([row[0]])
        for index, (before, after) in enumerate(pairwise(row)):
            em, gap = min(before.em, after.em), gaps[index]
            cut = _holds_ink(grey, before, after)
            wide = gap > max(WIDE_GAP, before.pitch + after.pitch - SPACE) * em
            if wide and not cut and not (index == 0 and writer.is_bullet(before)):
                beside = (*gaps[max(index - 1, 0) : index], *gaps[index + 1 : index + 2])
                even = any(abs(gap - other) < SPACE * em for other in beside)
                steps = (-2, -SAME_LINE, SAME_LINE, 2)
                a, b, c, d = (bisect_left(baselines, before.baseline + s * em) for s in steps)
                sides = [_runs_on(s, before.right, after.left, em) for s in (runs[a:b], runs[c:d])]
                cut = False not in sides or (True in sides and not even)
            if cut:
                parts.append([])
            parts[-1].append(after)
    return parts


def _runs_on(line: list[_Run], start: float, end: float, em: float) -> bool | None:
    """Whether the gap from `start` to `end` runs on through a line; None if that ends beside it."""
    reach = WIDEST_SPACE * em
    near = sorted(
        (r.left, r.right) for r in line if start - reach < r.right and r.left < end + reach
    )
    edges = [-inf, *(edge for span in near for edge in span), inf]
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        if min(right, end) - max(left, start) > WIDE_GAP * em:
            return True if right - left < inf else None
    return False


def _holds_ink(grey: np.ndarray, before: _Run, after: _Run) -> bool:
    """A table's rule, a black bar, or a word that was left out."""
    em = min(before.em, after.em)
    columns = slice(max(int(before.right) + 1, 0), max(int(after.left), 0))
    row = min(max(int(before.baseline - DESCENT * em), 0), len(grey) - 1)
    gap = grey[row, columns].tobytes()
    if not gap or max(gap) - min(gap) <= CLEAR_CONTRAST:
        return False
    # Only a rule fits in a narrow gap; anything else there is a pattern behind the text.
    patch = grey[max(int(before.top), 0) : int(before.bottom) + 1, columns].astype(int)
    ruled = (abs(patch - np.median(patch)) > CLEAR_CONTRAST / 2).all(axis=0).any()
    return len(gap) > WIDE_GAP * em or bool(ruled)


class _Writer:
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
        self._height, self._width = shape

    def is_overprint(self, run: _Run, last: _Run) -> bool:
        """Whether `run` only prints `last` again, which makes that bold."""
        again = run.left - last.left < SPACE * run.em and self._raw(run) == self._raw(last)
        if again:
            self._bold[last.members] = True
        return again

    def is_bullet(self, run: _Run) -> bool:
        return len(run.members) == 1 and self._text[run.members[0]] in BULLETS

    def line(self, runs: list[_Run], members: list[int]) -> Line | None:
        reverse = RIGHT_TO_LEFT.search("".join([self._text[index] for index in members]))
        groups = self._groups(runs, bool(reverse))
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
            bold=bool(self._bold[members].mean() > MOSTLY),
        )

    def _raw(self, run: _Run) -> list[str]:
        return [self._text[index] for index in run.members]

    def _groups(self, runs: list[_Run], reverse: bool) -> list[list[_Run]]:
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
                known and not reverse
            ):
                groups.append([])
            groups[-1].append(after)
        return groups

    def _clusters(self, runs: list[_Run], reverse: bool) -> list[tuple[str, float, float]]:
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
        self, text: str, clusters: list[tuple[str, float, float]], runs: list[_Run]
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

    def _box(self, left: float, right: float, runs: list[_Run]) -> Box:
        top, bottom = min([run.top for run in runs]), max([run.bottom for run in runs])
        return (
            max(left / self._width, 0.0),
            max(top / self._height, 0.0),
            min(right / self._width, 1.0),
            min(bottom / self._height, 1.0),
        )
