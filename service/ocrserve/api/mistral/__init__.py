"""Mistral's OCR API, so that its clients work by changing a base URL."""

from fastapi import APIRouter

from ocrserve.api.mistral import files, models, ocr
from ocrserve.api.problems import with_remedies
from ocrserve.errors import EmptyFile, Overloaded, PasswordRequired, Remedies, TooManyPages

_REMEDIES: Remedies = {
    TooManyPages: (
        'Ask for a part, counting from 0, as in "pages": [0, 1], or raise OCRSERVE_MAX_PAGES.'
    ),
    PasswordRequired: "This API takes no password: save a copy that has none, and send that.",
    EmptyFile: "Check that the file was read before it was sent.",
    Overloaded: "Try again after Retry-After seconds.",
}

router = APIRouter(
    prefix="/v1", tags=["Mistral-compatible"], dependencies=[with_remedies(_REMEDIES)]
)
for _routes in (ocr, files, models):
    router.include_router(_routes.router)

__all__ = ["router"]
