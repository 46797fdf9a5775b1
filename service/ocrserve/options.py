"""The options of a reading, as people type them. Every route and the CLI share them."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from ocrserve.errors import InvalidOption

MAX_PROMPT_CHARACTERS = 2000
CHUNK_SIZE = 2000
_MAX_ECHOED = 40
_DASHES = re.compile(r"\s*(?:[-‐-―−]|\.\.)\s*")
_RANGE = re.compile(r"([0-9]{1,9})?(-)?([0-9]{1,9})?")
_PAGES_HELP = "write page numbers from 1, such as 1-3,7,10-"


class Format(StrEnum):
    JSON = "json"
    MARKDOWN = "markdown"
    TEXT = "text"
    HTML = "html"
    PDF = "pdf"
    CHUNKS = "chunks"
    XLSX = "xlsx"
    HOCR = "hocr"


class Mode(StrEnum):
    LAYOUT = "layout"
    PLAIN = "plain"
    FAST = "fast"


class Margins(StrEnum):
    AUTO = "auto"
    KEEP = "keep"
    DROP = "drop"


class Rotate(StrEnum):
    AUTO = "auto"
    NONE = "0"
    QUARTER = "90"
    HALF = "180"
    THREE_QUARTERS = "270"

    @property
    def degrees(self) -> int | None:
        return None if self is Rotate.AUTO else int(self.value)


class Images(StrEnum):
    NONE = "none"
    EMBED = "embed"


_FORMAT_ALIASES = {"md": "markdown", "txt": "text"}


def parse_ranges(text: str) -> list[tuple[int, int | None]]:
    """Inclusive ranges, with None for an open end. Raises ValueError."""
    if text.strip().lower() == "all":
        return [(1, None)]
    ranges: list[tuple[int, int | None]] = []
    for part in re.findall(r"[^\s,;，]+", _DASHES.sub("-", " ".join(text.split()))):
        match = _RANGE.fullmatch(part)
        if match is None or part == "-" or (match[1] and match[3] and not match[2]):
            raise ValueError(_PAGES_HELP)
        first = int(match[1] or 1)
        last = first if not match[2] else int(match[3]) if match[3] else None
        if first < 1 or (last is not None and last < first):
            raise ValueError(_PAGES_HELP)
        ranges.append((first, last))
    if not ranges:
        raise ValueError(_PAGES_HELP)
    return ranges


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Format = Field(Format.JSON, description="The reply's format; `pdf` is searchable.")
    pages: str | None = Field(None, description="Pages from 1, such as `1-3,7,10-`. Default: all.")
    mode: Mode = Field(
        Mode.LAYOUT,
        description="`layout`: blocks with boxes. `plain`: text only. `fast`: without the model.",
    )
    prompt: str | None = Field(
        None, max_length=MAX_PROMPT_CHARACTERS, description="Your own instruction to the model."
    )
    password: str | None = Field(None, repr=False, description="The PDF's password; never logged.")
    rotate: Rotate = Field(Rotate.AUTO, description="Degrees clockwise to turn each page by.")
    images: Images = Field(Images.NONE, description="`embed`: figure crops as data URIs.")
    confidence: bool = Field(False, description="Add scores from token log-probabilities.")
    stream: bool = Field(False, description="NDJSON: a line per page in order, then a summary.")
    verify: bool = Field(True, description="Check and mend the model's text against a witness.")
    margins: Margins = Field(
        Margins.AUTO, description="Headers and footers; `auto` drops page numbers and repeats."
    )
    words: bool = Field(False, description="Give each block its words, with their boxes.")
    chunk_size: int = Field(CHUNK_SIZE, gt=0, description="Most characters in a chunk.")

    @field_validator(
        *("format", "mode", "rotate", "images", "margins"),
        *("confidence", "stream", "verify", "words"),
        mode="before",
    )
    @classmethod
    def _fold_case(cls, value: Any) -> Any:
        word = str(value).strip().lower()
        return _FORMAT_ALIASES.get(word, word)

    @field_validator("pages")
    @classmethod
    def _check_pages(cls, value: str | None) -> str | None:
        if value is not None:
            parse_ranges(value)
        return value

    @field_validator("prompt")
    @classmethod
    def _check_prompt(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value and info.data.get("mode") is Mode.FAST:
            raise ValueError("mode=fast asks no model; leave out the prompt, or choose mode=layout")
        return value

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Options from a form or a query, where an empty value means the default."""
        values = {name.lower(): value for name, value in values.items()}
        for name in values:
            if name not in cls.model_fields:
                raise InvalidOption(
                    f"Unknown option {name[:_MAX_ECHOED]!r}: "
                    f"the options are {', '.join(cls.model_fields)}."
                )
        try:
            return cls.model_validate({k: v for k, v in values.items() if v not in ("", None)})
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ")
            raise InvalidOption(f"Invalid option {problem['loc'][0]!r}: {reason}.") from None

    @property
    def needs_words(self) -> bool:
        """Whether the reply shows where each word is."""
        return self.words or self.format in (Format.PDF, Format.HOCR)

    def select_pages(self, page_count: int) -> list[int]:
        """The page numbers asked for, in order, each once."""
        chosen: list[int] = []
        for first, last in sorted(parse_ranges(self.pages or "all"), key=lambda span: span[0]):
            if max(first, last or 0) > page_count:
                raise InvalidOption(
                    f"Invalid option 'pages': the document ends at page {page_count}; "
                    "ask for pages up to that, or leave the end open, as in 1-."
                )
            start = max(first, chosen[-1] + 1) if chosen else first
            chosen.extend(range(start, (last or page_count) + 1))
        return chosen
