"""From the recogniser's steps along a strip to words with their places."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from ocrserve.lines.exponents import with_exponents
from ocrserve.lines.models import HEIGHT, STEP, Steps, alphabet
from ocrserve.similarity import UNSPACED, WORD

CORE = slice(HEIGHT // 3, 2 * HEIGHT // 3)
"""The rows of a strip that its own letters cross, and its neighbours' do not."""
RULE = 2 * HEIGHT
"""A level stroke this long is a rule or an underline."""
WIDE_GAP = 1.1 * HEIGHT
"""Parts cells and columns. It is about one and a half times the size of the type."""
SURE_SPACE = 0.55 * HEIGHT
"""A gap this wide is a space, even beside a narrow sign in fixed-width type."""
LIKE_A_SPACE = 0.8
"""Between letters, so is a gap of this share of the line's usual space."""
REACH, WIDE_REACH = 0.4 * HEIGHT, 0.6 * HEIGHT
"""How far from its step a letter's ink can lie, and a Chinese character's."""
NEGLIGIBLE = 0.01
"""Odds that change no ruling. Most steps have less, and are not worth a look."""

_UNSPACED = re.compile(f"[{UNSPACED}]")
_REPEATED_SIGNS = ".·…_-—–=*"
"""The recogniser shortens a run of these, as in a table of contents."""
_ALIKE_SIGNS = frozenset("-‐–—−'‘’\"“”")
"""Its odds are split between the kinds of dash or of quote, which casts no doubt on a word."""


@dataclass(frozen=True)
class Phrase:
    """Text with no wide gap in it. Places are in the strip's pixels."""

    text: str
    spans: tuple[tuple[int, int], ...]
    """Left and right of each word."""
    scores: tuple[float, ...]
    """For each word, the odds of its least certain character, or of none having been skipped."""
    left: int
    top: int
    right: int
    bottom: int
    odds: np.ndarray
    """Of each character but the spaces."""
    unread: int
    """Columns of ink that no character accounts for."""
    stroke: float
    """The mean width of the ink along the middle of the line."""


def decode(image: np.ndarray, steps: Steps) -> list[Phrase]:
    ink = own_ink(image)
    inked = ink[CORE].max(axis=0)
    marked = ink.max(axis=0)
    characters, centres, odds, spaced = _characters(steps)
    if not characters:
        whole = [0, len(inked)]
        return [_phrase(ink, inked, "", [], centres, odds, odds, whole)] if inked.any() else []
    gaps, cuts = _gaps(marked, centres, np.array(spaced, bool))
    spaced = _with_lost_spaces(characters, spaced, gaps)
    certainty = _certainty(steps, characters, centres, odds, cuts)
    edges = [0, *cuts.tolist(), len(inked)]
    characters = with_exponents(characters, ink, edges)
    phrases = []
    for start, end in pairwise([0, *(np.flatnonzero(gaps >= WIDE_GAP) + 1), len(characters)]):
        text = characters[start] + "".join(
            " " * spaced[index - 1] + characters[index] for index in range(start + 1, end)
        )
        part = slice(start, end)
        phrases.append(
            _phrase(
                ink,
                inked,
                text,
                characters[part],
                centres[part],
                odds[part],
                certainty[part],
                edges[start : end + 1],
            )
        )
    return phrases


def own_ink(image: np.ndarray) -> np.ndarray:
    """Without rules, and without what reaches in from the lines above and below."""
    level, _ = cv2.threshold(image[CORE], 0, 1, cv2.THRESH_OTSU)
    dark: np.ndarray = (image <= level).view(np.uint8)
    # A strip has paper round its letters, so what runs right through it is a cell's border.
    borders = np.asarray(dark.all(axis=0) | dark.all(axis=1, keepdims=True), np.uint8)
    if image.shape[1] > RULE:
        dark = dark - cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((1, RULE + 1), np.uint8))
    dark[cv2.dilate(borders, np.ones((3, 3), np.uint8)) > 0] = 0
    _, labels, stats, _ = cv2.connectedComponentsWithStats(dark, ltype=cv2.CV_16U)
    _, top, width, height, area = stats.T
    bottom = top + height
    intrudes = ((top == 0) & (bottom <= CORE.start)) | ((bottom == HEIGHT) & (top >= CORE.stop))
    upright_rule = (height == HEIGHT) & (width <= STEP)
    own = ~intrudes & ~upright_rule & (area > STEP // 2)
    own[0] = False
    return own.take(labels)


def _characters(steps: Steps) -> tuple[list[str], np.ndarray, np.ndarray, list[bool]]:
    """Each character but the spaces, its column and its odds; and whether a space follows."""
    best = steps.best.astype(np.int64)
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    ends = np.append(starts[1:], len(best))
    odds = np.maximum.reduceat(steps.odds, starts)
    names = alphabet()
    characters: list[str] = []
    spaced: list[bool] = []
    kept = []
    for run, index in enumerate(best[starts].tolist()):
        if names[index].strip():
            characters.append(names[index])
            spaced.append(False)
            kept.append(run)
        elif index and spaced:
            spaced[-1] = True
    return characters, (starts + ends)[kept] * STEP // 2, odds[kept], spaced[:-1]


def _certainty(
    steps: Steps, characters: list[str], centres: np.ndarray, odds: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    """Of each character. A raised digit or a small sign beside it may have been half seen."""
    certainty = np.where([character in _ALIKE_SIGNS for character in characters], 1, odds)
    names, empty = alphabet(), np.flatnonzero((steps.best == 0) & (steps.odds > NEGLIGIBLE))
    for step in empty.tolist():
        name, column = names[steps.likeliest[step]], step * STEP + STEP // 2
        after, nearest = np.searchsorted(centres, column), np.searchsorted(cuts, column)
        # A character's own odds spread to the steps beside it.
        if name.strip() and name not in characters[max(after - 1, 0) : after + 1]:
            certainty[nearest] = min(certainty[nearest], 1 - steps.odds[step])
    return certainty


def _gaps(
    marked: np.ndarray, centres: np.ndarray, spaced: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Between each two characters: the widest run of blank columns, and where to part them."""
    gaps, cuts = np.zeros(len(centres) - 1, int), (centres[:-1] + centres[1:]) // 2
    starts, ends = np.flatnonzero(np.diff(marked, prepend=True, append=True)).reshape(-1, 2).T
    inner = (starts > 0) & (ends < len(marked))  # The paper at a strip's ends parts nothing.
    starts, ends = starts[inner], ends[inner]
    order = np.argsort(ends - starts)
    middles, widths = ((starts + ends) // 2)[order], (ends - starts)[order]
    after = np.searchsorted(centres, middles) - 1
    # A narrow letter's step can lie in the space beside it, which is then not inside its word.
    has_space = np.concatenate([spaced, [False]])
    for reach in (-1, 1):
        other = np.searchsorted(centres, middles + reach * (widths // 2 + STEP // 2)) - 1
        after = np.where(has_space[other] & ~has_space[after], other, after)
    between = (after >= 0) & (after < len(gaps))
    # Of several runs between the same two, the widest is written last.
    gaps[after[between]], cuts[after[between]] = widths[between], middles[between]
    return gaps, cuts


def _with_lost_spaces(characters: list[str], spaced: list[bool], gaps: np.ndarray) -> list[bool]:
    seen = gaps[np.array(spaced, bool)]
    usual = max(LIKE_A_SPACE * float(np.median(seen)), STEP) if len(seen) > 1 else SURE_SPACE
    spaced = list(spaced)
    for index in np.flatnonzero(gaps >= min(usual, WIDE_REACH)).tolist():
        pair = characters[index] + characters[index + 1]
        if _UNSPACED.search(pair):
            # Their punctuation marks have gaps of their own.
            spaced[index] |= pair.isalnum() and bool(gaps[index] >= WIDE_REACH)
        elif gaps[index] >= (usual if pair.isalpha() else max(usual / LIKE_A_SPACE, SURE_SPACE)):
            spaced[index] = True
    return spaced


def _phrase(
    ink: np.ndarray,
    inked: np.ndarray,
    text: str,
    characters: list[str],
    centres: np.ndarray,
    odds: np.ndarray,
    certainty: np.ndarray,
    edges: list[int],
) -> Phrase:
    """`edges` has the column at which each character's share of the strip starts, and the end."""
    part = ink[:, edges[0] : edges[-1]]
    rows = np.flatnonzero(part.any(axis=1))
    columns = np.flatnonzero(part.any(axis=0)) + edges[0]
    bounds = np.searchsorted(columns, edges).tolist()
    owners = [index for index, character in enumerate(characters) for _ in character]
    spans, scores, at = [], [], 0
    each = certainty.tolist()
    for word in WORD.findall(text):
        first, last = owners[at], owners[at + len(word) - 1] + 1
        at += len(word)
        scores.append(min(each[first:last]))
        if bounds[first] < bounds[last]:
            spans.append((int(columns[bounds[first]]), int(columns[bounds[last] - 1]) + 1))
        else:
            spans.append((edges[first], edges[last]))
    left, right = (spans[0][0], spans[-1][1]) if spans else (columns[0], columns[-1] + 1)
    top, bottom = (rows[0], rows[-1] + 1) if len(rows) else (CORE.start, CORE.stop)
    unread = _unread(np.flatnonzero(inked[left:right]) + left, characters, centres)
    if len(unread) >= STEP:
        for index, (start, end) in enumerate(spans):
            if ((unread >= start) & (unread < end)).sum() >= STEP:
                scores[index] = 0.0  # One of its characters was left out.
    middle = part[CORE]
    stroke = float(middle.sum() / max((middle[:, 1:] & ~middle[:, :-1]).sum(), 1))
    left, top, right, bottom = map(int, (left, top, right, bottom))
    return Phrase(
        text, tuple(spans), tuple(scores), left, top, right, bottom, odds, len(unread), stroke
    )


def _unread(columns: np.ndarray, characters: list[str], centres: np.ndarray) -> np.ndarray:
    if not characters:
        return columns
    reach = np.array([_reach(character) for character in characters])
    after = np.searchsorted(centres, columns).clip(max=len(centres) - 1)
    before = (after - 1).clip(min=0)
    far = [abs(columns - centres[near]) > reach[near] for near in (before, after)]
    return columns[far[0] & far[1]]


def _reach(character: str) -> float:
    if character in _REPEATED_SIGNS:
        return RULE
    return WIDE_REACH if unicodedata.east_asian_width(character[0]) in "WF" else REACH
