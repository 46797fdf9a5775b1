"""Arranges a page's glyphs in lines, whatever the order in which the PDF paints them."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from math import inf
from operator import itemgetter

import numpy as np

from ocrserve.boxes import centre
from ocrserve.ingest.glyphs import DESCENT, Glyphs
from ocrserve.ingest.ink import CLEAR_CONTRAST, median_shade
from ocrserve.ingest.line_writer import LineWriter
from ocrserve.ingest.runs import SAME_LINE, SPACE, WIDE_GAP, WIDEST_SPACE, GlyphRun, find_runs
from ocrserve.witness import Line


def text_lines(
    glyphs: Glyphs, shown: np.ndarray, sound: np.ndarray, maths: np.ndarray, grey: np.ndarray
) -> tuple[Line, ...]:
    """`glyphs` are upright in the picture `grey`; each of the flags has an entry for each.

    A word that is hidden in part is left out, and so is a line with an unsound glyph.
    """
    if not len(glyphs):
        return ()
    writer = LineWriter(glyphs, maths, grey.shape)
    rows = _rows([run for run in find_runs(glyphs, shown) if run.shown], writer)
    lines = []
    for runs in _parted(rows, grey, writer):
        members = [index for run in runs for index in run.members]
        if sound[members].all() and (line := writer.line(runs, members)):
            lines.append(line)
    return tuple(sorted(_with_formulas_whole(lines), key=lambda line: (line.box[1], line.box[0])))


def _with_formulas_whole(lines: list[Line]) -> list[Line]:
    """A numerator or a limit is a line of its own, and its digits are in the text's font."""
    formulas = np.array([line.box for line in lines if line.maths])
    if not len(formulas):
        return lines
    centres = np.array([centre(line.box) for line in lines])[:, None]
    between = (formulas[:, :2] <= centres) & (centres <= formulas[:, 2:])
    within = np.count_nonzero(between.all(axis=2), axis=1)
    return [
        replace(line, maths=True) if is_within and len(line.words) == 1 else line
        for line, is_within in zip(lines, within.tolist(), strict=True)
    ]


def _rows(runs: list[GlyphRun], writer: LineWriter) -> list[list[GlyphRun]]:
    """Chains of runs from left to right."""
    band = max(float(np.median([run.em for run in runs] or [1])), 1)
    open_rows: defaultdict[int, list[list[GlyphRun]]] = defaultdict(list)
    rows = []
    for run in sorted(runs, key=lambda run: run.left):
        level = int(run.baseline // band)
        near = [
            ((abs(run.baseline - last.baseline), run.left - last.right), row)
            for row in (*open_rows[level - 1], *open_rows[level], *open_rows[level + 1])
            if _follows(run, last := row[-1])
        ]
        if not near:
            rows.append([run])
            open_rows[level].append(rows[-1])
        elif writer.is_accent(run, (row := min(near, key=itemgetter(0))[1])[-1]):
            row[-1].members[:0] = run.members
        elif not writer.is_overprint(run, row[-1]):
            row.append(run)
    return rows


def _follows(run: GlyphRun, last: GlyphRun) -> bool:
    """A footnote's mark touches its word, and the smaller it is, the higher it may stand."""
    small, large = (run, last) if run.em < last.em else (last, run)
    gap, rise = run.left - last.right, large.baseline - small.baseline
    is_mark = abs(gap) < WIDE_GAP * small.em and 0 < rise < large.em - SAME_LINE * small.em
    is_level = abs(rise) < SAME_LINE * large.em
    return (is_level or is_mark) and max(gap, large.em) < WIDEST_SPACE * small.em


def _parted(
    rows: list[list[GlyphRun]], grey: np.ndarray, writer: LineWriter
) -> list[list[GlyphRun]]:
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
                if True in sides:
                    cut = not (even and False in sides)
                else:
                    cut = False not in sides and gap > em
            if cut:
                parts.append([])
            parts[-1].append(after)
    return parts


def _runs_on(line: list[GlyphRun], start: float, end: float, em: float) -> bool | None:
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


def _holds_ink(grey: np.ndarray, before: GlyphRun, after: GlyphRun) -> bool:
    """A table's rule, a black bar, or a word that was left out."""
    em = min(before.em, after.em)
    columns = slice(max(int(before.right) + 1, 0), max(int(after.left), 0))
    row = min(max(int(before.baseline - DESCENT * em), 0), len(grey) - 1)
    gap = grey[row, columns].tobytes()
    if not gap or max(gap) - min(gap) <= CLEAR_CONTRAST:
        return False
    if len(gap) > WIDE_GAP * em:
        return True
    # Only a rule fits in a narrow gap; anything else there is a pattern behind the text.
    patch = grey[max(int(before.top), 0) : int(before.bottom) + 1, columns]
    return bool((abs(patch - median_shade(patch)) > CLEAR_CONTRAST / 2).all(axis=0).any())
