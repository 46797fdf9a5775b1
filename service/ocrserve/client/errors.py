"""What the client raises, and which of it is worth another try."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Self

import httpx

from ocrserve.errors import NotReady

UNEXPECTED_REPLY = "unexpected_reply"
USUAL_PAUSE, LONGEST_PAUSE = 5, 30
JITTER = 0.25
_PASSING = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.INSUFFICIENT_STORAGE)


class ServiceError(Exception):
    """`code` is the service's stable code; `detail` says what happened and what to do about it."""

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(code, detail, status, request_id, retry_after)
        self.code, self.detail, self.status = code, detail, status
        self.request_id, self.retry_after = request_id, retry_after

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"

    @classmethod
    def of(cls, problem: Mapping[str, Any], retry_after: float | None = None) -> Self:
        code, detail, status = (problem[name] for name in ("code", "detail", "status"))
        return cls(code, detail, status, problem.get("request_id"), retry_after)

    @property
    def busy(self) -> bool:
        """The service asks for patience: it is full, loading its model or draining."""
        return self.status == HTTPStatus.TOO_MANY_REQUESTS or self.code == NotReady.code

    @property
    def transient(self) -> bool:
        """Another try may succeed."""
        return self.busy or self.status in _PASSING


class ConnectionFailed(ServiceError):
    """`unreachable` if no connection could be made; `connection_lost` if a reply broke off."""

    @property
    def transient(self) -> bool:
        return True


@contextmanager
def as_service_errors() -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
        raise ConnectionFailed("unreachable", f"No connection was made: {error}.") from error
    except httpx.RequestError as error:
        reason = str(error) or type(error).__name__
        raise ConnectionFailed("connection_lost", f"The connection was lost: {reason}") from error


@contextmanager
def parsing() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        detail = "The reply was not the service's: check the URL and any proxy."
        raise ServiceError(UNEXPECTED_REPLY, detail) from error


def refusal(response: httpx.Response) -> ServiceError:
    """The error of a reply that is no success, and whose body has been read."""
    stated = response.headers.get("retry-after", "")
    retry_after = float(stated) if stated.isdecimal() else None
    if "problem+json" in response.headers.get("content-type", ""):
        with parsing():
            return ServiceError.of(response.json(), retry_after)
    detail = f"The service, or a proxy before it, answered with status {response.status_code}."
    return ServiceError(UNEXPECTED_REPLY, detail, response.status_code, None, retry_after)


@dataclass
class Retries:
    """The further tries of one call. A busy service does not use any up."""

    most: float
    deadline: float
    on_wait: Callable[[ServiceError], object] | None = None
    faults: int = 0

    def pause_after(self, error: ServiceError) -> float:
        """Seconds until the next try. Raises the error if there is to be none."""
        if error.busy:
            seconds = USUAL_PAUSE if error.retry_after is None else error.retry_after
        elif error.transient and self.faults < self.most:
            seconds = error.retry_after or min(2**self.faults, LONGEST_PAUSE)
            self.faults += 1
        else:
            raise error
        if time.monotonic() + seconds > self.deadline:
            raise error
        if self.on_wait:
            self.on_wait(error)
        return seconds * random.uniform(1, 1 + JITTER)
