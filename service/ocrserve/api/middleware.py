"""What every request gets: an id, a log line, metrics, and a limit on a slow reader."""

import asyncio
import logging
import re
import time
import uuid
from http import HTTPMethod, HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ocrserve import logs, metrics
from ocrserve.api.problems import CLIENT_CLOSED_REQUEST, problem_response
from ocrserve.errors import OcrError

_ACCEPTABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_PROBES = ("/healthz", "/readyz", "/metrics")

log = logging.getLogger("ocrserve.access")


class SlowReader(Exception):
    """The client has stopped taking the reply."""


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
        started, status = time.monotonic(), None

        async def send_in_time(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
            try:
                async with asyncio.timeout(self._client_timeout):
                    await send(message)
            except TimeoutError:
                raise SlowReader from None

        try:
            await self._app(scope, receive, send_in_time)
        except SlowReader:
            status = CLIENT_CLOSED_REQUEST
        except Exception:
            log.exception("Unexpected error")
            if status is None:
                error = OcrError("The service failed. Please report it, with the request id.")
                await problem_response(error)(scope, receive, send_in_time)
            status = HTTPStatus.INTERNAL_SERVER_ERROR.value
        finally:
            self._record(scope, status or CLIENT_CLOSED_REQUEST, time.monotonic() - started)
            logs.request_id.reset(token)

    @staticmethod
    def _record(scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the URL: a query can hold a password.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        metrics.REQUESTS.labels(route, method, status).inc()
        metrics.REQUEST_SECONDS.labels(route).observe(seconds)
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 3)}
        level = logging.DEBUG if route in _PROBES else logging.INFO
        log.log(level, "request", extra={"fields": fields})
