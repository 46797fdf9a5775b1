"""Makes the URLs that we hand out lead back through the proxy that a request came by."""

import re

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

_HOST = re.compile(r"[A-Za-z0-9._:\[\]-]+")


def _forwarded(headers: MutableHeaders, name: str) -> str:
    """From `X-Forwarded-NAME` or RFC 7239's `Forwarded`. The first entry is the client's hop."""
    first = headers.get("forwarded", "").partition(",")[0]
    standard = re.search(rf'(?:^|;)\s*{name}="?([^";]+)', first, re.IGNORECASE)
    value = headers.get(f"x-forwarded-{name}") or (standard[1] if standard else "")
    return value.partition(",")[0].strip().lower()


class ProxyMiddleware:
    """Believes any sender: like `Host`, these headers shape only that sender's own reply."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = MutableHeaders(scope=scope)
            if (scheme := _forwarded(headers, "proto")) in ("http", "https"):
                scope["scheme"] = scheme
            if _HOST.fullmatch(host := _forwarded(headers, "host")):
                headers["host"] = host
        await self._app(scope, receive, send)
