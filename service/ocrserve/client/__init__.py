"""A typed client of the service, sync and async. It imports only httpx and pydantic."""

from ocrserve.client.asynchronous import AsyncClient, AsyncPageStream
from ocrserve.client.calls import File, ReadOptions
from ocrserve.client.errors import ConnectionFailed, ServiceError
from ocrserve.client.replies import Chunks, DocumentChunk, Job, Output, PageResult, Result, Summary
from ocrserve.client.synchronous import Client, PageStream

__all__ = [
    "AsyncClient",
    "AsyncPageStream",
    "Chunks",
    "Client",
    "ConnectionFailed",
    "DocumentChunk",
    "File",
    "Job",
    "Output",
    "PageResult",
    "PageStream",
    "ReadOptions",
    "Result",
    "ServiceError",
    "Summary",
]
