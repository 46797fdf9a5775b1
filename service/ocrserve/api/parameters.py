"""Query parameters: their names work in any case, and an unknown one is refused."""

import re

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from ocrserve.api.multipart import MAX_ECHOED
from ocrserve.errors import InvalidOption

_NAME = re.compile(rb"(?:^|&)[^=&]*")
_BROWSER_PAGES = ("/", "/ui/static/{name}")
"""Links pick up parameters from mail programs and sign-in pages."""


class LowerCaseNames:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if query := scope.get("query_string"):
            scope["query_string"] = _NAME.sub(lambda name: name[0].lower(), query)
        await self._app(scope, receive, send)


async def refuse_unknown_parameters(request: Request) -> None:
    """A dependency. A route takes the parameters that the OpenAPI spec lists for it."""
    path = request.scope["route"].path_format
    if not request.query_params or path in _BROWSER_PAGES:
        return
    operation = request.app.openapi()["paths"].get(path, {}).get(request.method.lower(), {})
    known = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            takes = f"the options are {', '.join(known)}" if known else "this route takes none"
            raise InvalidOption(f"Unknown option {name[:MAX_ECHOED]!r}: {takes}.")
