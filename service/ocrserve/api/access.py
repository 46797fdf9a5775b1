"""Dependencies that decide whether a request may come in, before its body is read."""

import hashlib
import hmac
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from ocrserve.errors import Unauthorized
from ocrserve.pipeline import Pipeline

ANONYMOUS = "anonymous"

_bearer = HTTPBearer(auto_error=False, scheme_name="Bearer")
_key_header = APIKeyHeader(name="X-API-Key", auto_error=False, scheme_name="ApiKey")


async def _pipeline(request: Request) -> Pipeline:
    return request.app.state.pipeline


ThePipeline = Annotated[Pipeline, Depends(_pipeline)]


async def _owner(
    pipeline: ThePipeline,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Security(_bearer)],
    header: Annotated[str | None, Security(_key_header)],
) -> str:
    keys = [key.get_secret_value().encode() for key in pipeline.settings.api_keys]
    if not keys:
        return ANONYMOUS
    for offered in filter(None, [bearer.credentials if bearer else None, header]):
        for key in keys:
            if hmac.compare_digest(key, offered.encode("latin-1")):
                return hashlib.sha256(b"ocrserve owner " + key).hexdigest()
    raise Unauthorized("Send a valid key, as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")


Owner = Annotated[str, Depends(_owner)]
"""Who is asking: a digest of their key, safe to store, or ANONYMOUS on an open service."""


async def _counted(pipeline: ThePipeline, _: Owner) -> AsyncIterator[None]:
    with pipeline.admission.request():
        yield


async def _room_to_read(pipeline: ThePipeline, _: Owner) -> None:
    pipeline.require_ready()
    pipeline.admission.require_room()


STORES = [Depends(_counted)]
"""For a route that takes an upload: needs a key, is bounded, and is waited for by a drain."""
READS = [Depends(_room_to_read), *STORES]
"""For one that also has the model read it while the client waits."""
