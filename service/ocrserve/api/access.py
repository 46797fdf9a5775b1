"""Dependencies that decide whether a request may come in, before its body is read."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from ocrserve.errors import NotReady, Unauthorized
from ocrserve.pipeline import Pipeline
from ocrserve.pipeline.keys import ANONYMOUS as ANONYMOUS

_bearer = HTTPBearer(auto_error=False, scheme_name="Bearer")
_key_header = APIKeyHeader(name="X-API-Key", auto_error=False, scheme_name="ApiKey")


async def _pipeline(request: Request) -> Pipeline:
    return request.app.state.pipeline


ThePipeline = Annotated[Pipeline, Depends(_pipeline)]


async def _owner(
    request: Request,
    pipeline: ThePipeline,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Security(_bearer)],
    header: Annotated[str | None, Security(_key_header)],
) -> str:
    offered = filter(None, [bearer.credentials if bearer else None, header])
    owner = pipeline.keys.owner([key.encode("latin-1") for key in offered])
    if owner is None:
        raise Unauthorized("Send a valid key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")
    request.state.key_name = pipeline.keys.name(owner)
    return owner


Owner = Annotated[str, Depends(_owner)]
"""Who is asking: a digest of their key, safe to store, or ANONYMOUS on an open service."""


async def _counted(pipeline: ThePipeline, owner: Owner) -> AsyncIterator[None]:
    if pipeline.draining:
        raise NotReady("The service is shutting down. Try again, or use another replica.")
    with pipeline.admission.request(owner):
        yield


async def _room_to_read(pipeline: ThePipeline, owner: Owner) -> None:
    pipeline.require_ready()
    pipeline.admission.require_room(owner)


STORES = [Depends(_counted)]
"""For a route that moves a document: needs a key, is bounded, and is waited for by a drain."""
READS = [Depends(_room_to_read), *STORES]
"""For one that also has the model read it while the client waits."""
