"""Mistral's OCR API, so that its clients work by changing a base URL."""

from fastapi import APIRouter

from ocrserve.api.mistral import files, models, ocr

router = APIRouter(prefix="/v1", tags=["Mistral-compatible"])
for _routes in (ocr, files, models):
    router.include_router(_routes.router)

__all__ = ["router"]
