"""Bounds the requests in the service, so that overload is a quick refusal."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ocrserve.errors import Overloaded
from ocrserve.pipeline.keys import ANONYMOUS

UPLOADS_PER_READING = 4
"""Uploads are counted apart from readings, so that slow uploaders cannot keep the engine idle."""


def _has_room(held: Counter[str], owner: str, limit: int) -> bool:
    """An owner alone may fill the limit, and yet any other can get its equal share at once.

    Nothing that has begun is taken back, so the total can pass the limit for a while. Owners
    above their share are refused until it is under the limit again.
    """
    share = max(limit // len({*held, owner}), 1)
    return held.total() < limit or held[owner] < share


@contextmanager
def _holding(held: Counter[str], owner: str) -> Iterator[None]:
    held[owner] += 1
    try:
        yield
    finally:
        held[owner] -= 1
        if not held[owner]:
            del held[owner]


class Admission:
    def __init__(self, max_requests: int) -> None:
        self._limit = max_requests
        self._requests: Counter[str] = Counter()
        self._readings: Counter[str] = Counter()

    @property
    def requests(self) -> int:
        return self._requests.total()

    def require_room(self, owner: str = ANONYMOUS) -> None:
        if not _has_room(self._readings, owner, self._limit):
            raise Overloaded(
                f"The service is reading {self._limit} documents, its limit. "
                "Try again after Retry-After seconds, or submit to /jobs."
            )

    @contextmanager
    def request(self, owner: str = ANONYMOUS) -> Iterator[None]:
        """Held from a request's first byte to its reply's last."""
        transfers = self._requests - self._readings
        if not _has_room(transfers, owner, self._limit * UPLOADS_PER_READING):
            raise Overloaded(
                "Too many uploads and downloads are under way. Try again after Retry-After seconds."
            )
        with _holding(self._requests, owner):
            yield

    @contextmanager
    def reading(self, owner: str = ANONYMOUS) -> Iterator[None]:
        self.require_room(owner)
        with _holding(self._readings, owner):
            yield
