"""What we read from a file, as plain data."""

from dataclasses import dataclass
from enum import StrEnum

Box = tuple[float, float, float, float]
"""Left, top, right, bottom, as fractions of the upright page from its top-left corner."""


class BlockType(StrEnum):
    TITLE = "title"
    HEADING = "heading"
    TEXT = "text"
    LIST_ITEM = "list_item"
    TABLE = "table"
    FORMULA = "formula"
    CODE = "code"
    FIGURE = "figure"
    CAPTION = "caption"
    FOOTNOTE = "footnote"
    HEADER = "header"
    FOOTER = "footer"
    OTHER = "other"


class PageStatus(StrEnum):
    OK = "ok"
    BLANK = "blank"
    PARTIAL = "partial"
    FAILED = "failed"


class DocumentStatus(StrEnum):
    OK = "ok"
    PARTIAL = "partial"


@dataclass(frozen=True)
class Block:
    """One region of a page.

    `content` is HTML for a table, bare LaTeX for a formula, and otherwise text with inline maths
    between `\\(` and `\\)`. It is what the model read: escape it before showing it as markup.
    """

    type: BlockType
    content: str
    boxes: tuple[Box, ...] = ()
    level: int | None = None
    """A heading's depth, as in Markdown, or a list item's nesting from 1."""
    marker: str | None = None
    """An ordered list item's number as printed, such as `3.`."""
    language: str | None = None
    image: str | None = None
    """A figure's crop as a data URI."""
    confidence: float | None = None


@dataclass(frozen=True)
class PageWarning:
    code: str
    message: str


@dataclass(frozen=True)
class Page:
    number: int
    status: PageStatus
    width: int = 0
    """In pixels of the upright page as it was read; 0 if it could not be rasterised."""
    height: int = 0
    rotation: int = 0
    """Degrees clockwise by which we turned the page to make it upright."""
    blocks: tuple[Block, ...] = ()
    warnings: tuple[PageWarning, ...] = ()
    confidence: float | None = None
    prompt_tokens: int = 0
    output_tokens: int = 0
    dpi: float | None = None
    """Of `width` and `height`, where the file says how large the page is."""

    @property
    def flagged(self) -> bool:
        return self.status in (PageStatus.PARTIAL, PageStatus.FAILED)


@dataclass(frozen=True)
class Document:
    id: str
    model: str
    filename: str | None
    page_count: int
    """Pages in the file; `pages` holds those that were asked for."""
    pages: tuple[Page, ...]
    seconds: float

    @property
    def status(self) -> DocumentStatus:
        flagged = any(page.flagged for page in self.pages)
        return DocumentStatus.PARTIAL if flagged else DocumentStatus.OK
