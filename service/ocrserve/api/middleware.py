"""What every request gets: an id, a log line, metrics, and a limit on a slow reader."""

import asyncio
import logging
import re
import time
import uuid
from http import HTTPMethod

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ocrserve import logs, metrics
from ocrserve.api.problems import CLIENT_CLOSED_REQUEST, problem_response
from ocrserve.errors import NotReady, OcrError

SEND_BYTES = 64 * 1024
"""A reply is sent in pieces, so that the limit is on a reader's silence and not on its speed."""

_ACCEPTABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_PROBES = ("/healthz", "/readyz", "/metrics")

log = logging.getLogger("ocrserve.access")


class SlowReader(Exception):
    """The client has stopped taking the reply."""


class _Reply:
    """An ASGI `send` that adds our headers and notes how far the reply got."""

    def __init__(self, send: Send, request_id: str, timeout: float) -> None:
        self.status: int | None = None
        self.complete = False
        self._send, self._request_id, self._timeout = send, request_id, timeout

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            headers = MutableHeaders(scope=message)
            headers["X-Request-ID"] = self._request_id
            headers["X-Content-Type-Options"] = "nosniff"
            await self._in_time(message)
            return
        body, more = message.get("body", b""), message.get("more_body", False)
        for start in range(0, len(body) or 1, SEND_BYTES):
            end = start + SEND_BYTES
            piece = {"body": body[start:end], "more_body": more or end < len(body)}
            await self._in_time({**message, **piece})
        self.complete = not more

    async def _in_time(self, message: Message) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await self._send(message)
        except TimeoutError:
            raise SlowReader from None


class RequestMiddleware:
    def __init__(self, app: ASGIApp, client_timeout: float) -> None:
        self._app = app
        self._client_timeout = client_timeout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _ACCEPTABLE_ID.fullmatch(offered) else uuid.uuid4().hex
        token = logs.request_id.set(request_id)
        reply = _Reply(send, request_id, self._client_timeout)
        started, status = time.monotonic(), CLIENT_CLOSED_REQUEST
        try:
            if error := await self._run(scope, receive, reply):
                status = error.status
                if reply.status is None:
                    await problem_response(error)(scope, receive, reply)
            elif reply.complete and reply.status:
                status = reply.status
        finally:
            self._record(scope, status, time.monotonic() - started)
            logs.request_id.reset(token)

    async def _run(self, scope: Scope, receive: Receive, reply: _Reply) -> OcrError | None:
        """Gives the error that broke the request off, unless it was the client's doing."""
        error: OcrError | None = None
        try:
            await self._app(scope, receive, reply)
        except* SlowReader:
            pass
        except* asyncio.CancelledError:
            # The server cancels what is still running when a drain has run out.
            if scope["app"].state.pipeline.ready:
                raise
            error = NotReady("The service stopped before it had answered. Send the request again.")
        except* Exception:
            log.exception("Unexpected error")
            error = OcrError("The service failed. Please report it, with the request id.")
        return error

    @staticmethod
    def _record(scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the URL: a query can hold a password.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        metrics.REQUESTS.labels(route, method, status).inc()
        metrics.REQUEST_SECONDS.labels(route).observe(seconds)
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 3)}
        if key := scope.get("state", {}).get("key_name"):
            metrics.KEY_REQUESTS.labels(key, status).inc()
            fields["key"] = key
        level = logging.DEBUG if route in _PROBES else logging.INFO
        log.log(level, "request", extra={"fields": fields})
