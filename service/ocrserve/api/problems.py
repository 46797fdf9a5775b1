"""Errors on the wire: RFC 9457 problem details, with a stable code."""

from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ocrserve import logs, metrics
from ocrserve.errors import InvalidOption, OcrError, Remedies, Unauthorized, remedies

MEDIA_TYPE = "application/problem+json"
CLIENT_CLOSED_REQUEST = 499
"""nginx's status for a client that left. It is only ever seen in logs and metrics."""

_ROUTING_CODES = {404: "not_found", 405: "method_not_allowed"}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="What happened, and what to do about it.")
    request_id: str | None


def _problem(status: int, code: str, detail: str) -> Problem:
    metrics.REJECTIONS.labels(code).inc()
    return Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=detail.encode(errors="replace").decode(),
        request_id=logs.request_id.get(),
    )


def problem_of(error: OcrError) -> Problem:
    return _problem(error.status, error.code, error.detail)


def _response(problem: Problem, headers: Mapping[str, str] | None) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def problem_response(error: OcrError) -> Response:
    headers = {"Retry-After": str(error.retry_after)} if error.retry_after else {}
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return _response(problem_of(error), {**headers, **error.headers})


def documented(*errors: type[OcrError]) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, from the errors that it can raise."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    responses: dict[int | str, dict[str, Any]] = {}
    for status in sorted({error.status for error in errors}):
        alike = [error for error in errors if error.status == status]
        codes = ", ".join(dict.fromkeys(f"`{error.code}`" for error in alike))
        responses[status] = {"description": codes, "content": content}
        if all(error.retry_after for error in alike):
            responses[status]["headers"] = {"Retry-After": {"schema": {"type": "integer"}}}
    return responses


def with_remedies(own: Remedies) -> Any:
    """A dependency for a route that lacks the options which these errors usually suggest."""

    async def replaced() -> AsyncIterator[None]:
        with remedies(own):
            yield

    return Depends(replaced)


def install(app: FastAPI) -> None:
    @app.exception_handler(OcrError)
    async def ours(_: Request, error: OcrError) -> Response:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        name = ".".join(str(part) for part in first["loc"][1:]) or "body"
        return problem_response(InvalidOption(f"Invalid option {name!r}: {first['msg']}."))

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> Response:
        code = _ROUTING_CODES.get(error.status_code, "bad_request")
        detail = f"{error.detail}. Send documents to POST /ocr; /docs lists every route."
        return _response(_problem(error.status_code, code, detail), error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=CLIENT_CLOSED_REQUEST)

    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema:
            return app.openapi_schema
        spec = generate()
        spec["components"]["schemas"]["Problem"] = Problem.model_json_schema(mode="serialization")
        return spec

    app.openapi = openapi  # type: ignore[method-assign]
