"""From glyphs as they are printed to words as they are written."""

import re
import unicodedata
from itertools import groupby

from bidi import get_display

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
"""Letters only: Arabic digits run from left to right."""
PRESENTATION_FORMS = re.compile("[\u2e80-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]")
"""Ligatures and joined shapes, and the radicals that fonts report for whole Chinese characters."""
TEX_FF = re.compile("(?<=[A-Za-z])↵")
"""What macOS makes of TeX's ligature, when it saves a PDF again."""
ACCENTS = dict(
    zip(
        "`´^ˆ~˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
"""TeX prints these as glyphs of their own, over a letter."""
OPENING, CLOSING = str.maketrans(")]}", "([{"), str.maketrans("([{", ")]}")


def spelt(text: str) -> str:
    """Without presentation forms, and with its accents composed."""
    if text.isascii():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = TEX_FF.sub("ff", text)
    text = PRESENTATION_FORMS.sub(lambda m: unicodedata.normalize("NFKC", m[0]).strip(), text)
    return unicodedata.normalize("NFC", re.sub("ı(?=[\u0300-\u030c])", "i", text))


def in_logical_order(words: list[str]) -> list[tuple[int, str]]:
    """For words and letters given from left to right: each word's index and text, as read.

    The bidirectional algorithm is its own inverse, but for phrases in the other direction.
    """
    kinds = "".join(map(_direction, words))
    letters = [sum(len(w) for w, k in zip(words, kinds, strict=True) if k == way) for way in "LR"]
    ends = kinds.strip("N")[:1] + kinds.strip("N")[-1:]
    mostly_left = letters[0] > letters[1]
    base, other = ("L", "R") if ends != "RR" and mostly_left else ("R", "L")
    phrase = "L[LN]*" if base == "R" else "R(N*R)*"
    directions = re.sub(phrase, lambda found: other * len(found[0]), kinds).replace("N", base)
    # After an Arabic letter, a sign such as % stands on the other side of its number.
    context = next(iter(RIGHT_TO_LEFT.findall("".join(words))), "")
    runs = []
    for direction, members in groupby(range(len(words)), key=directions.__getitem__):
        indices = list(members)
        if direction == "R":
            indices.reverse()
            texts = [get_display(context + words[i], base_dir="R")[:-1] for i in indices]
        else:
            texts = get_display(" ".join(words[i] for i in indices), base_dir=base).split(" ")
        if "R" in (base, direction):
            texts = list(map(_with_brackets_facing_in, texts))
        runs.append(list(zip(indices, texts, strict=True)))
    return [word for run in (runs[::-1] if base == "R" else runs) for word in run]


def _with_brackets_facing_in(word: str) -> str:
    """Some writers, and sometimes PDFium, mirror the brackets of right-to-left text."""
    if found := re.fullmatch(r"(\W*)(\w.*?)(\W*)", word):
        return found[1].translate(OPENING) + found[2] + found[3].translate(CLOSING)
    return word


def _direction(word: str) -> str:
    return "R" if RIGHT_TO_LEFT.search(word) else "L" if any(map(str.isalpha, word)) else "N"
