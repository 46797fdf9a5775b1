"""The door to jobs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ocrserve.jobs.blobs import Blobs
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings

FILES_PREFIX = "files/"
"""Blobs below it are erased once they are older than the retention."""


class Jobs:
    def __init__(self, settings: Settings, pipeline: Pipeline) -> None:
        self.blobs = Blobs(settings)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            self.blobs.close()
