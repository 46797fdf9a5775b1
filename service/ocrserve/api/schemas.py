"""The JSON of a reading and the lines of a stream, as the routes declare them."""

from typing import Literal

from pydantic import BaseModel

from ocrserve.api.problems import Problem
from ocrserve.document import Document
from ocrserve.options import Options
from ocrserve.render import write
from ocrserve.render.schemas import (
    SECONDS_DECIMALS,
    BlockReply,
    ChunksReply,
    DocumentReply,
    PageReply,
    Summary,
    Usage,
)

__all__ = [
    "SECONDS_DECIMALS",
    "BlockReply",
    "ChunksReply",
    "DocumentReply",
    "ErrorLine",
    "KeepAliveLine",
    "PageLine",
    "PageReply",
    "Summary",
    "SummaryLine",
    "Usage",
    "document_json",
]


def document_json(document: Document) -> bytes:
    """A DocumentReply, with the default options."""
    return b"".join(write(document, Options.parse({})))


class PageLine(PageReply):
    type: Literal["page"] = "page"


class SummaryLine(Summary):
    type: Literal["summary"] = "summary"


class KeepAliveLine(BaseModel):
    type: Literal["keepalive"] = "keepalive"


class ErrorLine(BaseModel):
    type: Literal["error"] = "error"
    error: Problem
