"""The /jobs routes."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request

from ocrserve.jobs import Jobs

router = APIRouter(tags=["Jobs"])


async def _jobs(request: Request) -> Jobs:
    return request.app.state.jobs


TheJobs = Annotated[Jobs, Depends(_jobs)]
