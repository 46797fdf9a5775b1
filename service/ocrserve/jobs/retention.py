"""Erases what is no longer to be kept."""

import time
from typing import TYPE_CHECKING

from ocrserve.jobs.records import UPLOADS_PREFIX, Job, upload_key
from ocrserve.storage import FILES_PREFIX, Blobs
from ocrserve.storage.folder_store import UNFINISHED_PREFIX

if TYPE_CHECKING:
    from ocrserve.jobs.ledger import Ledger

DAY_SECONDS = 24 * 3600
LONGEST_PUT_SECONDS = 3600
"""A blob this old that has no name, or no job, was left by a crash."""
BATCH = 500


async def _older_than(blobs: Blobs, prefix: str, seconds: float) -> list[str]:
    return [blob.key for blob in await blobs.list(prefix) if blob.modified < time.time() - seconds]


async def erase_upload_and_work(ledger: "Ledger", blobs: Blobs, job: Job) -> None:
    """Comes before the job's row is removed, so that it can be repeated if it is cut short."""
    await ledger.queue.forget(job.id, job.numbers)
    await blobs.delete(upload_key(job.id))


async def sweep_files(blobs: Blobs, retention: float) -> None:
    await blobs.delete(
        *await _older_than(blobs, FILES_PREFIX, retention),
        *await _older_than(blobs, UNFINISHED_PREFIX, LONGEST_PUT_SECONDS),
    )


async def sweep_jobs(ledger: "Ledger", blobs: Blobs, retention: float) -> None:
    """The retention runs from a job's end, so that no accepted job expires unread."""
    while expired := await ledger.ended_before(time.time() - retention, BATCH):
        for job in expired:
            await erase_upload_and_work(ledger, blobs, job)
            await ledger.remove(job.id)
        await ledger.database.call(ledger.database.scrub)

    old = await _older_than(blobs, UPLOADS_PREFIX, max(retention, LONGEST_PUT_SECONDS))
    for start in range(0, len(old), BATCH):
        ids = {key.removeprefix(UPLOADS_PREFIX) for key in old[start : start + BATCH]}
        await blobs.delete(*map(upload_key, ids - await ledger.existing(ids)))
