"""The JSON of jobs, as clients see it."""

from pydantic import BaseModel, Field

from ocrserve.jobs.reply import JobError, JobReply

__all__ = ["JobError", "JobList", "JobReply"]


class JobList(BaseModel):
    jobs: list[JobReply] = Field(description="Newest first.")
    next_cursor: str | None = Field(description="The `cursor` of the next page, if there is one.")
