"""What can be wrong with a reading, and how it compares with the PDF's own text."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from ocrserve.document import Block, BlockType, PageWarning

GRAM = 3
"""Texts are compared by runs of letters, which works in any script and ignores line breaks."""
SHORTEST_TEXT_LAYER = 30
"""Letters below which a text layer is a page number or a stamp, and says nothing."""
LEAST_FOUND = 0.6
"""The share of the text layer that a sound reading contains. Labels in figures are not read."""
SHORTEST_FULL_TEXT_LAYER = 400
MOST_GROWTH = 3.0
"""How many times longer than a full text layer a reading can be without remark."""

_TAG = re.compile(r"<[^<>]*>")
_NOT_LETTERS = re.compile(r"[\W_]+")


class Fault(StrEnum):
    LOOP = "loop"
    REPEATS = "invented_repeats"
    INKLESS = "invented_text"
    TOKEN_LIMIT = "token_limit"
    NO_TEXT = "no_text"
    MISMATCH = "text_layer_mismatch"
    TIMEOUT = "page_timeout"

    @property
    def warning(self) -> PageWarning:
        return PageWarning(self.value, _MESSAGES[self])


_MESSAGES = {
    Fault.LOOP: "The model began to repeat itself, so the text after that point is missing. "
    "Try mode=plain, or send the page in parts.",
    Fault.REPEATS: "The model wrote some sentences more often than the page has them, and the "
    "extra copies were removed. Compare the result with the page.",
    Fault.INKLESS: "The model wrote text that the page has no ink for; what lay on bare paper "
    "was removed. Compare the result with the page.",
    Fault.TOKEN_LIMIT: "The page has more text than the model can write, so its end is missing. "
    "Send the page in parts.",
    Fault.NO_TEXT: "The model read no text in the page, or in a part of it that has ink. "
    "If it is not just a picture, check its rotation and resolution.",
    Fault.MISMATCH: "Much of the PDF's own text is not in what the model read. "
    "Compare the result with the page.",
    Fault.TIMEOUT: "The page was not finished in time. "
    "Send it again, or raise OCRSERVE_PAGE_TIMEOUT.",
}
EXTRA_TEXT = PageWarning(
    "extra_text",
    "The model read far more than the PDF's own text. "
    "Unless the page has pictures of text, compare the result with the page.",
)


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).casefold())


def visible_text(blocks: Iterable[Block]) -> str:
    return " ".join(
        html.unescape(_TAG.sub(" ", block.content))
        if block.type is BlockType.TABLE
        else block.content
        for block in blocks
    ).strip()


def _grams(text: str) -> Counter[str]:
    return Counter([text[start : start + GRAM] for start in range(len(text) - GRAM + 1)])


class TextLayer:
    def __init__(self, text: str) -> None:
        self.text = text
        self.letters = letters(text)

    def is_missing_from(self, reading: str) -> bool:
        if len(self.letters) < SHORTEST_TEXT_LAYER:
            return False
        expected = _grams(self.letters)
        return (expected & _grams(letters(reading))).total() < LEAST_FOUND * expected.total()

    def is_dwarfed_by(self, reading: str) -> bool:
        length = len(self.letters)
        return length >= SHORTEST_FULL_TEXT_LAYER and len(letters(reading)) > MOST_GROWTH * length
