"""From glyphs as they are printed to words as they are written."""

import re
import unicodedata
from itertools import groupby

from bidi import get_display

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
"""Letters only: Arabic digits run from left to right."""
PRESENTATION_FORMS = re.compile("[\u2e80-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]")
"""Ligatures and joined shapes, and the radicals that fonts report for whole Chinese characters."""
ACCENTS = dict(
    zip(
        "`´^ˆ~˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
"""TeX prints these as glyphs of their own, over a letter."""


def spelt(text: str) -> str:
    """Without presentation forms, and with its accents composed."""
    if text.isascii():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = PRESENTATION_FORMS.sub(lambda m: unicodedata.normalize("NFKC", m[0]).strip(), text)
    return unicodedata.normalize("NFC", re.sub("ı(?=[\u0300-\u030c])", "i", text))


def in_logical_order(words: list[str]) -> list[tuple[int, str]]:
    """For words and letters given from left to right: each word's index and text, as read."""
    kinds = [_direction(word) for word in words]
    lengths = {
        kind: sum(len(w) for w, k in zip(words, kinds, strict=True) if k == kind) for kind in "LR"
    }
    base, other = ("R", "L") if 2 * lengths["R"] >= lengths["L"] else ("L", "R")
    # Numbers and signs belong to an inserted phrase if they lie within it.
    pattern = f"{other}(N*{other})*"
    marks = re.sub(pattern, lambda found: other * len(found[0]), "".join(kinds))
    runs = []
    for _, members in groupby(range(len(words)), key=lambda index: marks[index] == other):
        indices = list(members)
        direction = other if marks[indices[0]] == other else base
        if direction == "R":
            runs.append([(i, get_display(words[i], base_dir="R")) for i in reversed(indices)])
        else:
            texts = get_display(" ".join(words[i] for i in indices), base_dir=base).split(" ")
            runs.append(list(zip(indices, texts, strict=True)))
    return [word for run in (runs[::-1] if base == "R" else runs) for word in run]


def _direction(word: str) -> str:
    return "R" if RIGHT_TO_LEFT.search(word) else "L" if any(map(str.isalpha, word)) else "N"
