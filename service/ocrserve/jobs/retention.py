"""Erases what is no longer to be kept."""

import time
from typing import TYPE_CHECKING

from ocrserve.jobs.records import RESULTS_PREFIX, UPLOADS_PREFIX, Job, results_prefix, upload_key
from ocrserve.settings import Settings
from ocrserve.storage import Blobs
from ocrserve.storage.folder_store import UNFINISHED_PREFIX

if TYPE_CHECKING:
    from ocrserve.jobs.ledger import Ledger

DAY_SECONDS = 24 * 3600
LONGEST_PUT_SECONDS = 3600
"""A blob this old that has no name, or no job, was left by a crash."""
BATCH = 500


def kept_seconds(settings: Settings) -> float:
    return settings.retention_days * DAY_SECONDS


def expiry(job: Job, settings: Settings) -> float | None:
    return job.finished_at and job.finished_at + kept_seconds(settings)


async def _older_than(blobs: Blobs, prefix: str, seconds: float) -> list[str]:
    return [blob.key for blob in await blobs.list(prefix) if blob.modified < time.time() - seconds]


async def erase(ledger: "Ledger", blobs: Blobs, job: Job, keep_row: bool = False) -> None:
    """The upload goes before the job's row, so that this can be repeated if it is cut short."""
    await ledger.queue.forget(job.id, job.numbers)
    await blobs.delete(upload_key(job.id))
    if not keep_row:
        await ledger.remove(job.id)
        # After the row, since no PDF can be added to a job that has none.
        await blobs.delete(*(blob.key for blob in await blobs.list(results_prefix(job.id))))


async def sweep_leftovers(blobs: Blobs, retention: float) -> None:
    """What a crash left. A result is younger than its job's end, so an old one has no job."""
    await blobs.delete(
        *await _older_than(blobs, RESULTS_PREFIX, retention),
        *await _older_than(blobs, UNFINISHED_PREFIX, LONGEST_PUT_SECONDS),
    )


async def sweep_jobs(ledger: "Ledger", blobs: Blobs, retention: float) -> None:
    """The retention runs from a job's end, so that no accepted job expires unread."""
    while expired := await ledger.ended_before(time.time() - retention, BATCH):
        for job in expired:
            await erase(ledger, blobs, job)
        await ledger.database.call(ledger.database.scrub)

    old = await _older_than(blobs, UPLOADS_PREFIX, max(retention, LONGEST_PUT_SECONDS))
    for start in range(0, len(old), BATCH):
        ids = {key.removeprefix(UPLOADS_PREFIX) for key in old[start : start + BATCH]}
        await blobs.delete(*map(upload_key, ids - await ledger.existing(ids)))
