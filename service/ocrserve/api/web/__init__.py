"""The web page, and the routes that only it uses."""

from fastapi import APIRouter

from ocrserve.api.web import assets, export, read

router = APIRouter(tags=["Web page (not a stable API)"])
for _routes in (assets, read, export):
    router.include_router(_routes.router)

__all__ = ["router"]
