"""Bounds the requests in the service, so that overload is a quick refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from ocrserve.errors import Overloaded

UPLOADS_PER_READING = 4
"""Uploads are counted apart from readings, so that slow uploaders cannot keep the engine idle."""


class Admission:
    def __init__(self, max_requests: int) -> None:
        self._limit = max_requests
        self.requests = 0
        self._readings = 0

    def require_room(self) -> None:
        if self._readings >= self._limit:
            raise Overloaded(
                f"The service is reading {self._limit} documents, its limit. "
                "Try again after Retry-After seconds, or submit to /jobs."
            )

    @contextmanager
    def request(self) -> Iterator[None]:
        """Held from a request's first byte to its reply's last."""
        if self.requests - self._readings >= self._limit * UPLOADS_PER_READING:
            raise Overloaded("Too many uploads are under way. Try again after Retry-After seconds.")
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1

    @contextmanager
    def reading(self) -> Iterator[None]:
        self.require_room()
        self._readings += 1
        try:
            yield
        finally:
            self._readings -= 1
