"""What a job has read, as a Document whose pages stay in the database until they are needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from ocrserve.document import Document, DocumentStatus, Page
from ocrserve.errors import NotFound

if TYPE_CHECKING:
    from ocrserve.jobs.ledger import Ledger

PAGES_PER_QUERY = 8
"""Few, since a page with its figures can take megabytes."""


class StoredPages(Sequence[Page]):
    """Taking pages blocks, so do it in a thread. It can raise NotFound or StorageUnavailable."""

    def __init__(self, ledger: "Ledger", job_id: str, numbers: list[int]) -> None:
        self._ledger, self._job_id, self._numbers = ledger, job_id, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Page]:
        for start in range(0, len(self), PAGES_PER_QUERY):
            yield from self._load(self._numbers[start : start + PAGES_PER_QUERY])

    @overload
    def __getitem__(self, index: int) -> Page: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Page]: ...
    def __getitem__(self, index: int | slice) -> Page | Sequence[Page]:
        if isinstance(index, slice):
            return StoredPages(self._ledger, self._job_id, self._numbers[index])
        return self._load([self._numbers[index]])[0]

    def _load(self, numbers: list[int]) -> list[Page]:
        pages = {page.number: page for page in self._ledger.load_blocking(self._job_id, numbers)}
        if len(pages) < len(numbers):
            raise NotFound("The job was deleted while its result was being sent. Submit it again.")
        return [pages[number] for number in numbers]


@dataclass(frozen=True)
class StoredDocument(Document):
    """Knows its status without loading its pages."""

    all_ok: bool = False
    """No page is flagged, and none is still unread: a part must never pass for the whole."""

    @property
    def status(self) -> DocumentStatus:
        return DocumentStatus.OK if self.all_ok else DocumentStatus.PARTIAL
