"""A job, and the JSON in which options and pages are stored.

The field lists below are the stored format, on purpose apart from the classes that they fill.
A new field needs a default; any other change needs a migration in schema.py.
"""

import json
import re
import secrets
import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ocrserve.document import Block, BlockType, Page, PageStatus, PageWarning
from ocrserve.options import Options

OPTION_FIELDS = ("format", "pages", "mode", "prompt", "rotate", "images", "confidence")
PAGE_FIELDS = (
    *("number", "status", "width", "height", "dpi", "rotation"),
    *("confidence", "prompt_tokens", "output_tokens"),
)
BLOCK_FIELDS = ("type", "content", "boxes", "level", "marker", "language", "image", "confidence")
WARNING_FIELDS = ("code", "message")

UPLOADS_PREFIX = "jobs/"
JOB_ID = re.compile(r"[0-9a-f]{32}")


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Job:
    id: str
    owner: str
    filename: str | None
    options: Options
    page_count: int
    """Pages in the file; `pages_total` counts those that were asked for."""
    pages_total: int
    created_at: float
    status: JobStatus = JobStatus.QUEUED
    pages_done: int = 0
    pages_failed: int = 0
    started_at: float | None = None
    finished_at: float | None = None
    model: str | None = None
    error: str | None = None
    sealed_password: str | None = field(default=None, repr=False)
    idempotency_key: str | None = None
    """A digest of the owner and their key."""
    fingerprint: str | None = None
    """A digest of the document and the options, where there is a key."""

    @property
    def numbers(self) -> list[int]:
        return self.options.select_pages(self.page_count)


def new_job_id() -> str:
    """Ids sort by age, so that a list of jobs needs no other cursor."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def upload_key(job_id: str) -> str:
    return f"{UPLOADS_PREFIX}{job_id}"


def _fields(record: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(record, name)) is not None}


def _known(stored: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """In a rolling update, a newer replica may have written fields that we do not know."""
    return {name: stored[name] for name in names if name in stored}


def _json(value: object) -> str:
    # ASCII, so that a NUL or a lone surrogate in a model's text is safe in any database.
    return json.dumps(value, separators=(",", ":"))


def encode_options(options: Options) -> str:
    return _json(_fields(options, OPTION_FIELDS))


def decode_options(text: str) -> Options:
    return Options(**_known(json.loads(text), OPTION_FIELDS))


def encode_page(page: Page) -> str:
    blocks = [_fields(block, BLOCK_FIELDS) for block in page.blocks]
    warnings = [_fields(warning, WARNING_FIELDS) for warning in page.warnings]
    return _json(_fields(page, PAGE_FIELDS) | {"blocks": blocks, "warnings": warnings})


def _decode_block(stored: dict[str, Any]) -> Block:
    stored.update(type=BlockType(stored["type"]), boxes=tuple(map(tuple, stored["boxes"])))
    return Block(**_known(stored, BLOCK_FIELDS))


def decode_page(text: str) -> Page:
    stored = json.loads(text)
    stored.update(status=PageStatus(stored["status"]))
    return Page(
        **_known(stored, PAGE_FIELDS),
        blocks=tuple(map(_decode_block, stored["blocks"])),
        warnings=tuple(PageWarning(**_known(item, WARNING_FIELDS)) for item in stored["warnings"]),
    )
