"""The only place that wires the parts together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from ocrserve import __version__
from ocrserve.api import jobs, mistral, ocr, openwebui, operations, problems, web
from ocrserve.api.middleware import RequestMiddleware
from ocrserve.api.parameters import LowerCaseNames, refuse_unknown_parameters
from ocrserve.api.proxy import ProxyMiddleware
from ocrserve.dialects import DIALECTS
from ocrserve.engine.base import Engine
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.errors import InvalidOption
from ocrserve.jobs import Jobs
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings


def create_app(settings: Settings | None = None, engine: Engine | None = None) -> FastAPI:
    """The service. Its lifespan starts the engine, which is vLLM unless another is given."""
    settings = settings or Settings()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        pipeline = Pipeline(settings, engine or VllmEngine(settings, tuple(DIALECTS)))
        app.state.pipeline, app.state.jobs = pipeline, Jobs(settings, pipeline)
        app.openapi()  # Requests are checked against it, and none should wait while it is built.
        async with pipeline.running(), app.state.jobs.running():
            yield

    app = FastAPIOffline(
        title="ocrserve",
        version=__version__,
        description="PDFs and images to Markdown and layout blocks.",
        lifespan=lifespan,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    problems.install(app)
    app.add_middleware(LowerCaseNames)
    app.add_middleware(ProxyMiddleware)
    app.add_middleware(RequestMiddleware, client_timeout=settings.client_timeout)
    for routes in (ocr, jobs, mistral, openwebui, web, operations):
        # Mistral's clients and gateways add parameters of their own.
        checks = [] if routes is mistral else [Depends(refuse_unknown_parameters)]
        responses = problems.documented(InvalidOption)
        app.include_router(routes.router, dependencies=checks, responses=responses)
    return app
