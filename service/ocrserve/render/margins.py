"""Which of a page's headers and footers show."""

import re

from ocrserve.document import Block, BlockType, Page
from ocrserve.options import Margins
from ocrserve.render.content import HEADINGS, folded

MARGINS = (BlockType.HEADER, BlockType.FOOTER)
_PAGE = (
    r"page|pg\.?|p\.|seite|s\.|blatt|p[aá]g(?:ina|\.)?|sida|side|sivu|strona|strana|str\.|sayfa"
    r"|стр(?:аница|\.)?|صفحة|עמוד"
)
_OF = r"/|of|von|de|sur|di|van|av|af|z|из|من|מתוך"
_NAMED_NUMBER = re.compile(
    rf"(?<![^\W\d])(?:{_PAGE}):? ?\d{{1,4}}(?: ?(?:{_OF}) ?\d{{1,4}})?(?![\w/-]|[.,]\d)"
    r"|[第共] ?\d{1,4} ?[页頁]|\d{1,4} ?(?:ページ|페이지)",
    re.IGNORECASE,
)
_DECORATION = " -–—|·•/,，.[]()"
_BARE_NUMBER = re.compile(
    rf"(?!(?:19|20)\d\d$)\d{{1,4}}|[1-9]\d{{0,2}} ?(?:{_OF}) ?\d{{1,3}}"
    r"|x{0,3}(?:i[xv]|v?i{0,3})",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_LEADING_NUMBER = re.compile(r"(\d{1,4}) (.*)")
_TRAILING_NUMBER = re.compile(r"(.*) (\d{1,4})")


def is_page_number(text: str, page: int) -> bool:
    """Whether this is only `7`, `- vii -`, `Page 7 of 9` or the like. A year is not."""
    words = " ".join(text.split())
    rest = _NAMED_NUMBER.sub("", words).strip(_DECORATION)
    if rest != words.strip(_DECORATION):
        return not rest
    return rest == str(page) or _BARE_NUMBER.fullmatch(rest) is not None


def wordings(text: str, page: int) -> set[str]:
    """Keys that two pages' margins share if they differ only by the page's number."""
    words = " ".join(text.split())
    if not _DIGIT.search(words):  # The patterns below are slow on a paragraph.
        return {folded(words.strip(_DECORATION))}
    words = _NAMED_NUMBER.sub("", words).strip(_DECORATION)
    keys = {folded(words)}
    # A number at either end is the page's if it keeps in step with the pages. One that ends a
    # phrase and is beyond this page's may be an invoice's, and those keep in step too.
    if match := _LEADING_NUMBER.fullmatch(words):
        keys.add(f"{folded(match[2].strip(_DECORATION))} {int(match[1]) - page}")
    if (match := _TRAILING_NUMBER.fullmatch(words)) and (
        int(match[2]) <= page or match[1].endswith(tuple("-–—|·•"))
    ):
        keys.add(f"{folded(match[1].strip(_DECORATION))} {int(match[2]) - page}")
    return keys


class MarginFilter:
    """Takes one document's pages in order, since `auto` depends on the earlier ones.

    A page may be given again, as when it is written in two formats.
    """

    def __init__(self, margins: Margins) -> None:
        self._margins = margins
        self._first_pages: dict[str, int] = {}

    def shown(self, page: Page) -> list[tuple[int, Block]]:
        """The blocks with their indices. A page that has no other text keeps its margins."""
        shown = [(i, block) for i, block in enumerate(page.blocks) if self._shows(block, page)]
        if any(block.content.strip() for _, block in shown):
            return shown
        return list(enumerate(page.blocks))

    def _shows(self, block: Block, page: Page) -> bool:
        in_margin = block.type in MARGINS
        if self._margins is not Margins.AUTO:
            return not in_margin or self._margins is Margins.KEEP
        if not in_margin and block.type not in HEADINGS:
            return True
        # Headings are remembered too: a running head often repeats the title.
        keys = wordings(block.content, page.number)
        first = min([self._first_pages.setdefault(key, page.number) for key in keys])
        is_new = first == page.number and not is_page_number(block.content, page.number)
        return not in_margin or is_new


def shown_blocks(page: Page, margins: MarginFilter | None) -> list[tuple[int, Block]]:
    return (margins or MarginFilter(Margins.DROP)).shown(page)
