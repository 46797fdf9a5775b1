"""The JSON of a reading, as clients see it."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from ocrserve.api.problems import Problem
from ocrserve.document import (
    BlockType,
    Box,
    Document,
    DocumentStatus,
    Page,
    PageStatus,
    PageWarning,
)
from ocrserve.render import document_markdown, page_markdown

SECONDS_DECIMALS = 3


def _optional(description: str) -> Any:
    """A field that is left out when it has no value."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class BlockReply(BaseModel):
    type: BlockType
    content: str = Field(
        description="HTML for a table, LaTeX for a formula, else text with maths in `\\( \\)`."
    )
    boxes: tuple[Box, ...] = Field(
        description="Each is left, top, right, bottom, as fractions of the upright page."
    )
    level: int | None = _optional("A heading's depth, or a list item's nesting.")
    marker: str | None = _optional("An ordered list item's number, as printed.")
    language: str | None = _optional("Of a code block.")
    image: str | None = _optional("With `images=embed`: the figure as a data URI.")
    confidence: float | None = _optional("With `confidence=true`: from 0 to 1.")


class PageReply(BaseModel):
    number: int
    status: PageStatus
    width: int
    height: int
    rotation: int = Field(description="Degrees clockwise by which the page was turned upright.")
    markdown: str
    blocks: list[BlockReply]
    warnings: tuple[PageWarning, ...]
    confidence: float | None = _optional("With `confidence=true`: from 0 to 1.")

    @classmethod
    def of(cls, page: Page) -> Self:
        blocks = [BlockReply(**vars(block)) for block in page.blocks]
        return cls(**vars(page) | {"blocks": blocks}, markdown=page_markdown(page))


class Usage(BaseModel):
    pages: int
    prompt_tokens: int
    output_tokens: int = Field(description="Retries included.")
    seconds: float

    @classmethod
    def of(cls, pages: Sequence[Page], seconds: float) -> Self:
        return cls(
            pages=len(pages),
            prompt_tokens=sum(page.prompt_tokens for page in pages),
            output_tokens=sum(page.output_tokens for page in pages),
            seconds=round(seconds, SECONDS_DECIMALS),
        )


class Summary(BaseModel):
    id: str
    model: str
    filename: str | None
    status: DocumentStatus = Field(description="`partial` if any page is partial or failed.")
    page_count: int = Field(description="Pages in the file, asked for or not.")
    usage: Usage

    @classmethod
    def of(cls, document: Document, **more: Any) -> Self:
        return cls(
            id=document.id,
            model=document.model,
            filename=document.filename,
            status=document.status,
            page_count=document.page_count,
            usage=Usage.of(document.pages, document.seconds),
            **more,
        )


class DocumentReply(Summary):
    markdown: str
    pages: list[PageReply] = Field(description="One for each page that was asked for.")


def document_json(document: Document) -> bytes:
    """A DocumentReply, serialised a page at a time so that other threads get their turns."""
    pages = [PageReply.of(page).model_dump_json().encode() for page in document.pages]
    rest = DocumentReply.of(document, markdown=document_markdown(document.pages), pages=[])
    opening = rest.model_dump_json(exclude={"pages"}).encode().removesuffix(b"}")
    return b"".join([opening, b',"pages":[', b",".join(pages), b"]}"])


class PageLine(PageReply):
    type: Literal["page"] = "page"


class SummaryLine(Summary):
    type: Literal["summary"] = "summary"


class KeepAliveLine(BaseModel):
    type: Literal["keepalive"] = "keepalive"


class ErrorLine(BaseModel):
    type: Literal["error"] = "error"
    error: Problem
