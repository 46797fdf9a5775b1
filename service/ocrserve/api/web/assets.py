"""The page's files. They hold no document, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from ocrserve.api.problems import documented
from ocrserve.errors import InvalidOption, NotFound

MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self' blob: data:",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types rendered-page",
    ]
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_FOLDER = Path(__file__).with_name("static")
_ASSETS = {path.name: path for path in _FOLDER.glob("*") if path.suffix in MEDIA_TYPES}

router = APIRouter()


@router.get("/", summary="The web page", response_class=HTMLResponse)
def web_page() -> Response:
    return HTMLResponse((_FOLDER / "index.html").read_bytes(), headers=_HEADERS)


@router.get(
    "/ui/static/{name}",
    summary="A script, a style sheet or an icon of the web page",
    response_class=Response,
    responses={
        200: {"content": {kind: {"schema": {"type": "string"}} for kind in MEDIA_TYPES.values()}},
        **documented(NotFound, InvalidOption),
    },
)
def web_asset(name: str) -> Response:
    if (path := _ASSETS.get(name)) is None:
        raise NotFound("The web page has no such file. Reload the page.")
    return Response(path.read_bytes(), headers=_HEADERS, media_type=MEDIA_TYPES[path.suffix])
