"""Tells the blob store that holds the jobs' uploads from an empty one, or from another.

The right store has an empty blob, the marker, whose random name is in the database.
"""

import uuid

import sqlalchemy as sa

from ocrserve.errors import StorageFull, StorageUnavailable
from ocrserve.jobs.database import Database, transaction
from ocrserve.jobs.records import JobStatus, upload_key
from ocrserve.jobs.schema import jobs, store
from ocrserve.storage import Blobs

MARKERS_PREFIX = "markers/"
ACCEPTED = f"{MARKERS_PREFIX}accepted"
"""An operator makes this blob to have a store of format 1 accepted without its uploads."""
SAMPLED_UPLOADS = 10
"""Of the newest jobs, and as many of the oldest."""


class StoreCheck:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self.database, self._blobs = database, blobs
        self.passed = False
        self.fault: str | None = None

    async def run(self, storing: bool = False) -> None:
        """Raises StorageUnavailable unless this is the right store.

        Until there is a job any store is right, and the first to be `storing` one gets the marker.
        """
        marker = self._blobs.marker or await self._marker()
        uploads = [] if marker else await self._some_uploads()
        try:
            if not marker and await self._may_mark(uploads, storing):
                await self._blobs.put_bytes(drawn := f"{MARKERS_PREFIX}{uuid.uuid4().hex}", b"")
                marker = await self._marker(drawn)
            self._blobs.marker = marker
            await self._blobs.require_marker()
        except (StorageUnavailable, StorageFull):
            self.passed, self.fault = False, self._blobs.last_fault or None
            raise
        self.passed, self.fault = True, None

    async def _may_mark(self, uploads: list[str], storing: bool) -> bool:
        """Format 1 had no marker, so its store is known by the uploads that it holds."""
        for key in (*uploads, ACCEPTED):
            if await self._blobs.exists(key):
                return True
        if uploads:
            raise self._blobs.wrong_store(ACCEPTED)
        return storing

    @transaction
    def _marker(self, connection: sa.Connection, drawn: str | None = None) -> str | None:
        """The marker's key. If there is none yet, it becomes `drawn`."""
        if drawn:
            connection.execute(store.update().filter_by(marker=None).values(marker=drawn))
        return connection.scalar(sa.select(store.c.marker))

    @transaction
    def _some_uploads(self, connection: sa.Connection) -> list[str]:
        kept = sa.select(jobs.c.id).where(jobs.c.status != JobStatus.CANCELLED.value)
        ends = (kept.order_by(end).limit(SAMPLED_UPLOADS) for end in (jobs.c.id.desc(), jobs.c.id))
        return [upload_key(job_id) for query in ends for job_id in connection.scalars(query)]
