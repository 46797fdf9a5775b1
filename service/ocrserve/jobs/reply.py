"""The JSON of a job, as the routes and the webhook give it."""

from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from ocrserve.errors import NoPageReadable
from ocrserve.jobs.records import Job, JobStatus


class JobError(BaseModel):
    code: str
    detail: str


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


class JobReply(BaseModel):
    id: str
    status: JobStatus = Field(description="`failed` if no page at all could be read.")
    filename: str | None
    pages_total: int = Field(description="Pages asked for.")
    pages_done: int = Field(description="Pages that have a result, failed ones included.")
    pages_failed: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None = Field(description="When an ended job will be erased.")
    error: JobError | None
    pages_flagged: int = Field(0, description="Pages that are `partial` or `failed`.")

    @classmethod
    def of(cls, job: Job, expiry: float | None) -> Self:
        return cls(
            id=job.id,
            status=job.status,
            filename=job.filename,
            pages_total=job.pages_total,
            pages_done=job.pages_done,
            pages_failed=job.pages_failed,
            created_at=datetime.fromtimestamp(job.created_at, UTC),
            started_at=_moment(job.started_at),
            finished_at=_moment(job.finished_at),
            expires_at=_moment(expiry),
            error=JobError(code=NoPageReadable.code, detail=job.error) if job.error else None,
            pages_flagged=job.pages_flagged,
        )
