"""GET /v1/models, which clients call to check their base URL and key."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ocrserve.api.access import Owner, ThePipeline
from ocrserve.api.problems import documented
from ocrserve.errors import EngineFailed, NotReady, Unauthorized

router = APIRouter()


class ModelCard(BaseModel):
    id: str
    object: Literal["model"] = "model"
    type: Literal["base"] = "base"
    owned_by: str = "ocrserve"
    capabilities: dict[str, bool] = {"ocr": True, "completion_chat": False}
    aliases: list[str] = Field(["mistral-ocr-latest"], description="Any other name works too.")


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelCard]


@router.get(
    "/models",
    summary="The model that reads",
    responses=documented(Unauthorized, NotReady, EngineFailed),
)
async def list_models(pipeline: ThePipeline, _: Owner) -> ModelList:
    pipeline.require_started()
    assert pipeline.info is not None
    return ModelList(data=[ModelCard(id=pipeline.info.model)])
