"""The process around the app: it drains on a signal, and exits when the engine fails."""

import gc
import logging
import socket
import sys
import time
from contextlib import suppress
from functools import partial
from types import FrameType

import psutil
import uvicorn
from fastapi import FastAPI

from ocrserve.api.connection import HttpConnection
from ocrserve.app import create_app
from ocrserve.engine.base import Engine
from ocrserve.errors import StartupError
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings

LAST_REPLIES_SECONDS = 5
"""For the replies that are still being written when the server stops."""
KEEP_ALIVE_SECONDS = 75
"""Longer than the 60 s of common proxies, so that they, not we, close an idle connection."""
CHILD_EXIT_SECONDS = 5
MAX_HEADER_BYTES = 128 * 1024
"""With the URL, which can hold a long prompt, percent-encoded."""
UNSENT_BYTES = 128 * 1024
"""The kernel would take megabytes of a reply, which hides a slow reader's progress from us."""
THREAD_SWITCH_SECONDS = 0.001
"""While a thread writes a reply, the event loop waits this long after each of its system calls."""

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """Keeps listening while it drains, so that /readyz can tell the load balancer."""

    def __init__(self, app: FastAPI, settings: Settings) -> None:
        config = uvicorn.Config(
            app,
            http=partial(HttpConnection, client_timeout=settings.client_timeout),  # type: ignore[arg-type]
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
            lifespan="on",
            log_config=None,
            access_log=False,  # Ours leaves out the query, which can hold a password.
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=LAST_REPLIES_SECONDS,
        )
        super().__init__(config)
        self.failure: str | None = None
        self._app = app
        self._frozen = False
        self._drain_timeout = settings.drain_timeout
        self._drain_until: float | None = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        second_signal = self._drain_until is not None
        self._drain_until = time.monotonic() + (0 if second_signal else self._drain_timeout)

    async def on_tick(self, counter: int) -> bool:
        pipeline: Pipeline = self._app.state.pipeline
        if pipeline.ready and not self._frozen:
            # A full collection would otherwise walk torch's and vLLM's objects, holding the GIL.
            gc.freeze()
            self._frozen = True
        if self._drain_until is None:
            self.failure = pipeline.failure
        else:
            if not pipeline.draining:
                pipeline.draining = True
                log.info("Draining %d requests", pipeline.admission.requests)
            if time.monotonic() >= self._drain_until:
                pipeline.abandon()
            if not (pipeline.admission.requests or self._sending()):
                return True
        return pipeline.failure is not None or await super().on_tick(counter)

    def _sending(self) -> bool:
        connections = self.server_state.connections
        return any(isinstance(each, HttpConnection) and each.sending for each in connections)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise StartupError(
            f"Cannot listen on {host}:{port} ({error.strerror}): choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    with suppress(OSError):  # Sandboxed kernels lack it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
    return listener


def _kill_children() -> None:
    """An engine that is stalled, or still loading, does not stop when asked."""
    children = psutil.Process().children(recursive=True)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    psutil.wait_procs(children, timeout=CHILD_EXIT_SECONDS)


def serve(settings: Settings, engine: Engine | None = None) -> None:
    """Serve until a signal. Raises StartupError if the engine does not start, dies or stalls."""
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    server = _Server(create_app(settings, engine), settings)
    with _listen(settings.host, settings.port) as listener:
        log.info("Listening on http://%s:%d", *listener.getsockname()[:2])
        try:
            server.run([listener])
        finally:
            _kill_children()
    if server.failure or not server.started:
        raise StartupError(server.failure or "The service did not start; the log above says why.")
