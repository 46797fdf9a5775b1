"""A job, the keys of its blobs, and the JSON in which its options and pages are stored.

The JSON follows the fields of `Options` and `Page`, so a new field is stored without a change
here. It must come last and have a default; any other change needs a migration in schema.py.
"""

import dataclasses
import json
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ocrserve.document import Cell, Page, Word
from ocrserve.options import Options

UPLOADS_PREFIX, RESULTS_PREFIX = "jobs/", "results/"
JOB_ID = re.compile(r"[0-9a-f]{32}")

_UNSTORED_OPTIONS = {"password", "stream"}
_FIRST_OPTIONS = ("format", "pages", "mode", "prompt", "rotate", "images", "confidence")
"""The options of format 1."""
_AS_ROWS = (Word, Cell)
"""A page has hundreds of these, so each is stored as a list of values without their names."""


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
    pages_flagged: int = 0
    """Pages that are partial or failed."""
    pdf_key: str | None = None
    """The blob of its searchable PDF, once someone has asked for that."""
    pdf_warnings: str | None = None
    """The codes of that PDF's warnings, separated by commas."""

    @property
    def numbers(self) -> list[int]:
        return self.options.select_pages(self.page_count)


def new_job_id() -> str:
    """Ids sort by age, so that a list of jobs needs no other cursor."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def upload_key(job_id: str) -> str:
    return f"{UPLOADS_PREFIX}{job_id}"


def results_prefix(job_id: str) -> str:
    return f"{RESULTS_PREFIX}{job_id}/"


def _plain(record: Any) -> Any:
    """What stands for a dataclass in JSON."""
    values = {name: getattr(record, name) for name in record.__dataclass_fields__}
    if isinstance(record, _AS_ROWS):
        return list(values.values())
    return {name: value for name, value in values.items() if value is not None}


def _json(value: object) -> str:
    # ASCII, so that a NUL or a lone surrogate in a model's text is safe in any database.
    return json.dumps(value, separators=(",", ":"), default=_plain)


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    """Turns parsed JSON into a value of this type. Raises TypeError for a type that it cannot."""
    inner = [argument for argument in get_args(kind) if argument not in (NoneType, ...)]
    if kind in (str, int, float, bool):
        return lambda stored: stored
    if get_origin(kind) is UnionType and len(inner) == 1:
        present = _decoder(inner[0])
        return lambda stored: None if stored is None else present(stored)
    if get_origin(kind) is tuple and set(inner) == {float}:
        return tuple
    if get_origin(kind) is tuple and len(set(inner)) == 1:
        item = _decoder(inner[0])
        return lambda stored: tuple(map(item, stored))
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise TypeError(f"a page's field of type {kind} cannot be stored")
    fields = {name: _decoder(hint) for name, hint in get_type_hints(kind).items()}
    # In a rolling update, a newer replica may have written fields that we do not know.
    if kind in _AS_ROWS:
        return lambda row: kind(*[f(value) for f, value in zip(fields.values(), row, strict=False)])
    return lambda stored: kind(**{n: fields[n](v) for n, v in stored.items() if n in fields})


_page_from = _decoder(Page)


def encode_options(options: Options) -> str:
    return _json(options.model_dump(exclude=_UNSTORED_OPTIONS, exclude_none=True))


def decode_options(text: str) -> Options:
    return Options(**{n: v for n, v in json.loads(text).items() if n in Options.model_fields})


def options_for_fingerprint(options: Options) -> str:
    """Later options count only where they are not the default, so that a submission that is
    repeated across an upgrade still matches its first."""
    changed = options.model_dump(exclude_defaults=True)
    stored = json.loads(encode_options(options))
    return _json({n: v for n, v in stored.items() if n in _FIRST_OPTIONS or n in changed})


def encode_page(page: Page) -> str:
    return _json(page)


def decode_page(text: str) -> Page:
    return _page_from(json.loads(text))
