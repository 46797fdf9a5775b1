"""An HTTP connection that is dropped when its client stalls, in the ways the app cannot see."""

import asyncio
import socket
import struct
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

CHECKS_PER_TIMEOUT = 4
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class HttpConnection(H11Protocol):
    """On h11, since httptools loses the body of a request that offers an upgrade to HTTP/2.

    uvicorn has no deadline for a request's headers, and it closes a connection only once the
    client has read all that is buffered.
    """

    def __init__(self, *args: Any, client_timeout: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._interval = client_timeout / CHECKS_PER_TIMEOUT
        self._unsent = 0
        self._checks_without_request = self._checks_without_reading = 0
        self._timer: asyncio.TimerHandle

    @property
    def sending(self) -> bool:
        """A reply has begun, and some of it is still to be handed to the kernel."""
        return self._mid_reply or self.transport.get_write_buffer_size() > 0

    @property
    def _mid_reply(self) -> bool:
        return bool(self.cycle and self.cycle.response_started and not self.cycle.response_complete)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._interval, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._mid_reply:
            self._reset_on_close()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._checks_without_reading = 0
        super().resume_writing()

    def on_response_complete(self) -> None:
        self._checks_without_request = 0
        super().on_response_complete()

    def _should_upgrade(self) -> bool:
        return False  # uvicorn would log advice to install a WebSocket library.

    def _reset_on_close(self) -> None:
        """To a proxy on HTTP/1.0, as nginx is by default, a plain close means a whole reply."""
        with suppress(OSError):
            connection = self.transport.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)

    def _check(self) -> None:
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        stalled = 0 < before <= self._unsent
        self._checks_without_reading = self._checks_without_reading + 1 if stalled else 0

        # uvicorn's keep-alive timer covers the time between requests, until the next first byte.
        busy = self._unsent or (self.cycle and not self.cycle.response_complete)
        waiting = not busy and self.timeout_keep_alive_task is None
        self._checks_without_request = self._checks_without_request + 1 if waiting else 0

        if self._checks_without_reading >= CHECKS_PER_TIMEOUT:
            self._reset_on_close()
            self.transport.abort()
        elif self._checks_without_request > CHECKS_PER_TIMEOUT:
            self.transport.close()
        else:
            self._timer = self.loop.call_later(self._interval, self._check)
