"""Finds formulas, which the recogniser reads as scraps: it knows no fractions, limits or powers."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ocrserve.boxes import height, overlap_across
from ocrserve.similarity import UNSPACED
from ocrserve.witness import Line

_CALCULUS = re.compile("[∀∂∃∇∈∉∏∑√∞∫∬∮⊂⊃⊆⊇⊕⊗]|[α-ω]\\(")
_RELATION = re.compile("[=≠≤≥≈≡^]")
_TERM = re.compile(r"(?<![A-Za-z])(?:[a-z]\([a-z]\)|\d[xyz]{1,3}(?![\w]))")
_OPERATOR = re.compile(r"=| [-−+] ")
_WORD = re.compile(r"[^\W\d]{4}")
_VARIABLE = re.compile(r"(?<![A-Za-zÀ-ɏ'’])[b-zB-HJ-Z](?![A-Za-zÀ-ɏ.])|[α-ωϐ-ϵ]")
_TEXT = re.compile(rf"(?<!\S)\W?[A-Za-zÀ-ɏ]{{4,}}(?![\w(])|[{UNSPACED}]{{2}}|^[\d\W]{{3,}}$")
"""A plain word, or an amount."""


def without_trust_in_formulas(lines: Sequence[Line], aspect: float) -> list[Line]:
    """A formula is a line of maths with no plain word, and the wordless scraps around it."""
    scraps = {line for line in lines if not _TEXT.search(line.text)}
    reached = [line for line in scraps if line.maths]
    scraps -= set(reached)
    for formula in reached:
        near = {line for line in scraps if _are_near(formula, line, aspect)}
        scraps -= near
        reached += near
    formulas = set(reached)
    return [replace(x, trusted=False, maths=True) if x in formulas else x for x in lines]


def _are_near(one: Line, other: Line, aspect: float) -> bool:
    a, b = one.box, other.box
    reach = 2 * max(height(a), height(b))
    return max(a[1] - b[3], b[1] - a[3], -overlap_across(a, b) * aspect) < reach


def looks_like_maths(text: str) -> bool:
    """A sign of calculus or of sets, a relation between variables, or terms such as `3x`."""
    if _TERM.search(text) and _OPERATOR.search(text) and not _WORD.search(text):
        return True
    related = _RELATION.search(text) and len(_VARIABLE.findall(text)) > 1 and "://" not in text
    return bool(related or _CALCULUS.search(text))
