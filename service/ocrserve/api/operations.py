"""Routes for operators: health, readiness, facts and metrics. They need no key."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from ocrserve import __version__
from ocrserve.api.access import ThePipeline
from ocrserve.api.problems import MEDIA_TYPE, Problem, documented, problem_of
from ocrserve.dialects import DIALECTS
from ocrserve.engine.base import Kernel
from ocrserve.errors import EngineFailed, NotReady

router = APIRouter(tags=["Operations"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Starting(Problem):
    stage: str
    seconds: int


class LineReaderInfo(BaseModel):
    device: str = Field(description="`ascend`, `cuda`, `cpu` or `off`.")
    fallback_reason: str | None = Field(description="Why it is not on the device asked for.")


class Limits(BaseModel):
    max_upload_mb: int
    max_pages: int
    max_megapixels: int
    max_requests: int
    page_timeout: float
    request_timeout: float
    page_window: int | None


class Info(BaseModel):
    version: str
    ready: bool
    requires_key: bool
    stand_in: bool = Field(
        description="The weights are declared a stand-in: the text is gibberish."
    )
    benchmark_tokens: int | None = Field(description="If set, every page is this many tokens.")
    limits: Limits
    model: str | None = Field(None, description="This and the rest are empty while it loads.")
    architecture: str | None = None
    dialect: str | None = None
    device: str | None = None
    dtype: str | None = None
    extension: bool | None = None
    kernels: tuple[Kernel, ...] = ()
    versions: dict[str, str] = {}
    can_ban: bool | None = Field(None, description="The engine applies the n-gram ban.")
    tensor_parallel_size: int | None = None
    max_model_len: int | None = None
    line_reader: LineReaderInfo | None = None
    known_image: bool = Field(True, description="Readiness waits for the known image.")
    office: bool = Field(False, description="Office files are converted.")
    drafts: bool | None = Field(None, description="Speculative decoding is on.")
    drafts_fallback_reason: str | None = Field(None, description="Why it had to be left off.")


@router.get("/healthz", summary="Is the process alive?", responses=documented(EngineFailed))
async def healthz(pipeline: ThePipeline) -> Health:
    if pipeline.failure:
        pipeline.require_started()
    return Health()


@router.get(
    "/readyz",
    summary="Can it read now?",
    response_model=Health,
    responses=documented(NotReady, EngineFailed),
)
async def readyz(pipeline: ThePipeline) -> Health | Response:
    """It has read a known image correctly, and is neither draining nor stalled.

    While it starts, the problem also has `stage`, in words, and the `seconds` taken so far.
    """
    try:
        pipeline.require_started()
    except NotReady as error:
        progress = pipeline.progress
        body = Starting(**dict(problem_of(error)), stage=progress.stage, seconds=progress.seconds)
        headers = {"Retry-After": str(error.retry_after)}
        return Response(body.model_dump_json(), error.status, headers, MEDIA_TYPE)
    pipeline.require_ready()
    return Health()


@router.get("/info", summary="Versions, model, device, kernels and limits")
async def info(pipeline: ThePipeline) -> Info:
    settings, engine = pipeline.settings, pipeline.info
    window = settings.page_window or (engine.page_window if engine else None)
    loaded = vars(engine) | {"dialect": DIALECTS[engine.architecture].name} if engine else {}
    if engine:
        reader = pipeline.line_reader
        loaded["line_reader"] = LineReaderInfo(
            device=reader.device, fallback_reason=reader.fallback_reason
        )
    return Info(
        version=__version__,
        ready=pipeline.ready,
        requires_key=bool(settings.api_keys),
        stand_in=settings.stand_in,
        known_image=settings.known_image and not settings.stand_in,
        office=settings.office,
        benchmark_tokens=settings.benchmark_tokens,
        limits=Limits(**dict(settings) | {"page_window": window}),
        **loaded,
    )


@router.get("/metrics", summary="Prometheus metrics, with vLLM's", response_class=PlainTextResponse)
def prometheus() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
