"""The body of POST /v1/ocr. Unknown fields are ignored, since gateways add their own."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Discriminator,
    Field,
    NonNegativeInt,
    Tag,
    ValidationError,
    field_validator,
)

from ocrserve.errors import BadRequest, InvalidOption
from ocrserve.options import Images, Options, parse_ranges

MAX_INDEX = 999_999_998
_INDEX = re.compile(r"[0-9]{1,9}")
_PAGES_HELP = 'write pages from 0, as a list such as [0, 2] or as ranges such as "0,2-4"'
_URL_HELP = "A base64 data URI, or a URL signed by this service. No other URL is fetched."
_NO_ANNOTATIONS = "Not supported: anything but null is refused."


class DocumentUrl(BaseModel):
    type: Literal["document_url"] = "document_url"
    document_url: str = Field(description=_URL_HELP)


class Url(BaseModel):
    url: str = Field(description=_URL_HELP)


class ImageUrl(BaseModel):
    type: Literal["image_url"] = "image_url"
    image_url: str | Url = Field(description=_URL_HELP)


class FileId(BaseModel):
    type: Literal["file"] = "file"
    file_id: str = Field(description="From POST /v1/files.")


def _document_type(value: Any) -> Any:
    """Mistral lets `type` be left out."""
    if not isinstance(value, dict):
        return None
    implied = next((name for name in ("document_url", "image_url") if name in value), "file")
    return str(value.get("type", implied))


Chunk = Annotated[
    Annotated[DocumentUrl, Tag("document_url")]
    | Annotated[ImageUrl, Tag("image_url")]
    | Annotated[FileId, Tag("file")],
    Discriminator(
        _document_type,
        custom_error_type="document_type",
        custom_error_message="give an object whose type is document_url, image_url or file",
    ),
]


def _from_one(pages: str | list[int] | None) -> str | None:
    """Mistral's pages, which count from 0, as our `pages` option."""
    text = ",".join(map(str, pages)) if isinstance(pages, list) else pages
    return _INDEX.sub(lambda index: str(int(index[0]) + 1), text) if text else None


class OcrRequest(BaseModel):
    model: str | None = Field(None, description="Any name: the service's one model reads.")
    document: Chunk
    pages: list[Annotated[int, Field(ge=0, le=MAX_INDEX)]] | str | None = Field(
        None, description='From 0: a list, or ranges such as "0,2-4". Default: all.'
    )
    include_image_base64: bool | None = Field(None, description="Add each figure as a data URI.")
    image_limit: NonNegativeInt | None = Field(None, description="Most figures in the document.")
    image_min_size: NonNegativeInt | None = Field(
        None, description="Least height and width of a figure, in pixels."
    )
    table_format: Literal["markdown", "html"] | None = Field(
        None, description="Move tables to `tables`, and leave links. Default: they stay in place."
    )
    extract_header: bool | None = Field(None, description="Move page headers to `header`.")
    extract_footer: bool | None = Field(None, description="Move page footers to `footer`.")
    include_blocks: bool | None = Field(True, description="Add `blocks`, with their boxes.")
    confidence_scores_granularity: Literal["page", "block"] | None = Field(
        None, description="Add confidence scores. `word` is not supported."
    )
    bbox_annotation_format: None = Field(None, description=_NO_ANNOTATIONS)
    document_annotation_format: None = Field(None, description=_NO_ANNOTATIONS)
    document_annotation_prompt: None = Field(None, description=_NO_ANNOTATIONS)

    @field_validator(
        "bbox_annotation_format",
        "document_annotation_format",
        "document_annotation_prompt",
        mode="before",
    )
    @classmethod
    def _refuse_annotations(cls, value: Any) -> None:
        if value is not None:
            raise ValueError(
                "annotations are not supported, as this model only transcribes. "
                "Leave it out, and give the Markdown to a language model"
            )

    @field_validator("pages", mode="wrap")
    @classmethod
    def _check_pages(cls, value: Any, validate: Any) -> Any:
        try:
            pages = validate(value)
            parse_ranges(_from_one(pages) or "all")
        except ValueError:
            raise ValueError(_PAGES_HELP) from None
        return pages

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
        if not problem["loc"]:
            raise BadRequest(
                "The body must be a JSON object with a 'document'. "
                "To send a file as it is, use POST /ocr."
            )
        # The second part of a document's place is its type, which is not a field.
        name = ".".join(map(str, problem["loc"][:3:2]))
        reason = problem["msg"].removeprefix("Value error, ")
        raise InvalidOption(f"Invalid option {name!r}: {reason}.")

    @property
    def options(self) -> Options:
        embed = self.include_image_base64 and self.image_limit != 0
        return Options(
            pages=_from_one(self.pages),
            images=Images.EMBED if embed else Images.NONE,
            confidence=self.confidence_scores_granularity is not None,
        )


def url_of(document: DocumentUrl | ImageUrl) -> str:
    if isinstance(document, DocumentUrl):
        return document.document_url
    return document.image_url if isinstance(document.image_url, str) else document.image_url.url


def request_openapi() -> dict[str, Any]:
    """The route reads its own body, so FastAPI cannot describe it."""
    schema = OcrRequest.model_json_schema()
    definitions = schema.pop("$defs")

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in node.items()}

    content = {"application/json": {"schema": inlined(schema)}}
    return {"requestBody": {"required": True, "content": content}}
