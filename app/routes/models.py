from fastapi import APIRouter, Request

from app.service import service_of
from mixergan.zoo.info import ModelInfo

router = APIRouter()


@router.get("/models")
def list_models(request: Request) -> list[ModelInfo]:
    """Every model that this server can run."""
    pool = service_of(request).pool
    return [pool.describe(name) for name in pool.registry.names()]


@router.get("/models/{model}")
def get_model(model: str, request: Request) -> ModelInfo:
    return service_of(request).pool.describe(model)
