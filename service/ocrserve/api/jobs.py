"""The /jobs routes."""

from contextlib import ExitStack
from email.utils import formatdate
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, field_validator

from ocrserve.api.access import STORES, Owner, ThePipeline
from ocrserve.api.disconnect import while_connected
from ocrserve.api.job_schemas import JobList, JobReply
from ocrserve.api.problems import documented
from ocrserve.api.replies import (
    WARNINGS_HEADER,
    document_openapi,
    document_response,
    pdf_response,
    write_pdf,
)
from ocrserve.api.upload import UPLOAD_ERRORS, TheUpload, options_of, upload_openapi
from ocrserve.document import Document
from ocrserve.errors import (
    BadRequest,
    IdempotencyConflict,
    InvalidOption,
    JobNotFinished,
    NoPageReadable,
    NotFound,
    NotReady,
    Overloaded,
    PasswordRequired,
    RangeNotSatisfiable,
    StorageFull,
    StorageUnavailable,
    Unauthorized,
    UnreadableDocument,
    WrongPassword,
)
from ocrserve.ingest import Source
from ocrserve.jobs import JOB_ID, Job, Jobs, JobStatus
from ocrserve.options import Format, Margins, Options
from ocrserve.pipeline import Pipeline

JOB_STATUS_HEADER = "X-Job-Status"
MAX_KEY_CHARACTERS = 255
DEFAULT_LISTED, MOST_LISTED = 50, 500
LONGEST_WAIT_SECONDS = 3600

_AS_SUBMITTED = "As for `POST /ocr`. Default: what the job was submitted with."
_ERRORS = (Unauthorized, InvalidOption, StorageUnavailable)
_RESULT_ERRORS = (
    *(*_ERRORS, NotFound, JobNotFinished, NoPageReadable, Overloaded),
    *(PasswordRequired, WrongPassword, UnreadableDocument, NotReady, StorageFull),
    *(BadRequest, RangeNotSatisfiable),
)

router = APIRouter(prefix="/jobs", tags=["Jobs"])


async def _jobs(request: Request) -> Jobs:
    return request.app.state.jobs


TheJobs = Annotated[Jobs, Depends(_jobs)]


async def _job(id: str, jobs: TheJobs, owner: Owner) -> Job:
    return await jobs.get(owner, id)


TheJob = Annotated[Job, Depends(_job)]


class ListQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: JobStatus | None = None
    limit: int = Field(DEFAULT_LISTED, ge=1, le=MOST_LISTED)
    cursor: str | None = Field(
        None, pattern=f"^({JOB_ID.pattern})?$", description="The previous page's `next_cursor`."
    )


class JobQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    wait: float = Field(
        0, ge=0, le=LONGEST_WAIT_SECONDS, description="Seconds to wait for the job to end."
    )


class ResultQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: str | None = Field(
        None,
        description=_AS_SUBMITTED,
        json_schema_extra={"enum": [format.value for format in Format]},
    )
    partial: bool = Field(False, description="Of an unfinished job, give the pages read so far.")
    password: str | None = Field(
        None, repr=False, description="For `format=pdf` of a protected PDF: jobs do not keep it."
    )
    margins: str | None = Field(
        None,
        description=_AS_SUBMITTED,
        json_schema_extra={"enum": [*map(str, Margins)]},
    )
    words: bool | None = Field(None, description=_AS_SUBMITTED)
    chunk_size: int | None = Field(None, gt=0, description=_AS_SUBMITTED)

    @field_validator("words", "chunk_size", mode="before")
    @classmethod
    def _empty_is_default(cls, value: object) -> object:
        return None if value == "" else value

    def applied_to(self, submitted: Options) -> Options:
        given = self.model_dump(exclude={"partial", "password"})
        changes = {name: value for name, value in given.items() if value not in (None, "")}
        return Options.parse(dict(submitted) | changes)


@router.post(
    "",
    summary="Submit a PDF or an image, to be read in the background",
    status_code=HTTPStatus.ACCEPTED,
    dependencies=STORES,
    openapi_extra=upload_openapi(),
    responses=documented(*UPLOAD_ERRORS, *_ERRORS, IdempotencyConflict, NotReady),
)
async def submit_job(
    request: Request,
    response: Response,
    jobs: TheJobs,
    owner: Owner,
    upload: TheUpload,
    idempotency_key: Annotated[
        str | None,
        Header(max_length=MAX_KEY_CHARACTERS, description="A repeat gives the same job."),
    ] = None,
) -> JobReply:
    """Takes what `POST /ocr` takes, and answers once the document is safely stored."""
    options = options_of(upload)
    if options.stream:
        raise InvalidOption(
            "Invalid option 'stream': a job has no stream. Leave it out, and fetch the finished "
            "pages from /jobs/{id}/result?partial=true."
        )
    job = await jobs.submit(owner, upload.path, upload.filename, options, idempotency_key)
    response.headers["Location"] = request.url_for("get_job", id=job.id).path
    return JobReply.of(job, jobs.expiry(job))


@router.get("", summary="List your jobs", responses=documented(*_ERRORS))
async def list_jobs(jobs: TheJobs, owner: Owner, query: Annotated[ListQuery, Query()]) -> JobList:
    found = await jobs.newest(owner, query.status, query.cursor, query.limit + 1)
    shown = [JobReply.of(job, jobs.expiry(job)) for job in found[: query.limit]]
    return JobList(jobs=shown, next_cursor=shown[-1].id if len(found) > query.limit else None)


@router.get("/{id}", summary="A job's progress", responses=documented(*_ERRORS, NotFound))
async def get_job(
    request: Request, jobs: TheJobs, job: TheJob, query: Annotated[JobQuery, Query()]
) -> JobReply:
    if query.wait:
        job = await while_connected(request.receive, jobs.wait(job, query.wait))
    return JobReply.of(job, jobs.expiry(job))


@router.get(
    "/{id}/result",
    summary="What a job has read",
    dependencies=STORES,
    responses={200: document_openapi(), **documented(*_RESULT_ERRORS)},
)
async def get_job_result(
    request: Request,
    pipeline: ThePipeline,
    jobs: TheJobs,
    job: TheJob,
    query: Annotated[ResultQuery, Query()],
) -> Response:
    """Gives what `POST /ocr` would. A result that still lacks pages has the status `partial`."""
    options = query.applied_to(job.options)
    document = await jobs.document(job, query.partial)
    if options.format is not Format.PDF:
        response = await document_response(pipeline, None, document, options.format, options)
    elif not document.pages:
        raise JobNotFinished("The job has read no page yet, and a PDF needs one. Ask again later.")
    else:
        response = await while_connected(
            request.receive, _pdf_response(pipeline, jobs, job, document, query)
        )
    response.headers[JOB_STATUS_HEADER] = job.status.value
    return response


async def _pdf_response(
    pipeline: Pipeline, jobs: Jobs, job: Job, document: Document, query: ResultQuery
) -> Response:
    async def render() -> str:
        async with jobs.source(job, query.password) as source:
            await pipeline.ingestor.inspect(source)  # For its errors about the password.
            return (await write_pdf(pipeline, source, document, path)).get(WARNINGS_HEADER, "")

    with ExitStack() as cleanup:
        path = cleanup.enter_context(pipeline.spool.file())
        version, warnings = await jobs.pdf(job, path, render)
        result = Source(path, query.password)
        try:  # A stored PDF needs the password as much as a new one does.
            await pipeline.ingestor.inspect(result)
        finally:
            await pipeline.ingestor.release(result)
        headers = {WARNINGS_HEADER: warnings} if warnings else {}
        if version:
            headers["ETag"] = f'"{version}"'
            headers["Last-Modified"] = formatdate(job.finished_at, usegmt=True)
        # A download that was begun with `partial` may have been of a file with fewer pages.
        resumable = bool(version) and not query.partial
        return pdf_response(path, document, headers, cleanup.pop_all(), ranges=resumable)


@router.delete(
    "/{id}",
    summary="Cancel a job, and erase its data",
    status_code=HTTPStatus.NO_CONTENT,
    responses=documented(*_ERRORS, NotFound, StorageFull),
)
async def delete_job(jobs: TheJobs, job: TheJob) -> None:
    """An unfinished job stays in the list as `cancelled`. Any other is gone altogether."""
    await jobs.delete(job)
