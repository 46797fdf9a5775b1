"""The /jobs routes."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from ocrserve.api.access import STORES, Owner, ThePipeline
from ocrserve.api.job_schemas import JobList, JobReply
from ocrserve.api.problems import documented
from ocrserve.api.replies import document_openapi, document_response
from ocrserve.api.upload import UPLOAD_ERRORS, TheUpload, options_of, upload_openapi
from ocrserve.errors import (
    IdempotencyConflict,
    InvalidOption,
    JobNotFinished,
    NoPageReadable,
    NotFound,
    NotReady,
    Overloaded,
    PasswordRequired,
    StorageFull,
    StorageUnavailable,
    Unauthorized,
    UnreadableDocument,
    WrongPassword,
)
from ocrserve.jobs import JOB_ID, Job, Jobs, JobStatus
from ocrserve.options import Format, Options

JOB_STATUS_HEADER = "X-Job-Status"
MAX_KEY_CHARACTERS = 255
DEFAULT_LISTED, MOST_LISTED = 50, 500

_ERRORS = (Unauthorized, InvalidOption, StorageUnavailable)
_RESULT_ERRORS = (
    *(*_ERRORS, NotFound, JobNotFinished, NoPageReadable, Overloaded),
    *(PasswordRequired, WrongPassword, UnreadableDocument, NotReady, StorageFull),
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


class ResultQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: str | None = Field(
        None,
        description="Default: the format that the job was submitted with.",
        json_schema_extra={"enum": [format.value for format in Format]},
    )
    partial: bool = Field(False, description="Of an unfinished job, give the pages read so far.")
    password: str | None = Field(
        None, repr=False, description="For `format=pdf` of a protected PDF: jobs do not keep it."
    )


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
async def get_job(jobs: TheJobs, job: TheJob) -> JobReply:
    return JobReply.of(job, jobs.expiry(job))


@router.get(
    "/{id}/result",
    summary="What a job has read",
    dependencies=STORES,
    responses={200: document_openapi(), **documented(*_RESULT_ERRORS)},
)
async def get_job_result(
    pipeline: ThePipeline, jobs: TheJobs, job: TheJob, query: Annotated[ResultQuery, Query()]
) -> Response:
    """Gives what `POST /ocr` would. A result that still lacks pages has the status `partial`."""
    format = Options.parse({"format": query.format or job.options.format}).format
    document = await jobs.document(job, query.partial)
    if format is not Format.PDF:
        response = await document_response(pipeline, None, document, format)
    elif not document.pages:
        raise JobNotFinished("The job has read no page yet, and a PDF needs one. Ask again later.")
    else:
        async with jobs.source(job, query.password) as source:
            await pipeline.ingestor.inspect(source)  # For its errors about the password.
            response = await document_response(pipeline, source, document, format)
    response.headers[JOB_STATUS_HEADER] = job.status.value
    return response


@router.delete(
    "/{id}",
    summary="Cancel a job, and erase its data",
    status_code=HTTPStatus.NO_CONTENT,
    responses=documented(*_ERRORS, NotFound, StorageFull),
)
async def delete_job(jobs: TheJobs, job: TheJob) -> None:
    """An unfinished job stays in the list as `cancelled`. Any other is gone altogether."""
    await jobs.delete(job)
