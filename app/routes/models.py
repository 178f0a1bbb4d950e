from fastapi import APIRouter, Request

from mixergan.zoo.info import ModelInfo

from ..openapi import problems
from ..service import service_of

router = APIRouter(tags=["Models"])


@router.get("/models", responses=problems())
def list_models(request: Request) -> list[ModelInfo]:
    """Every model that this server can run."""
    pool = service_of(request).pool
    return [pool.describe(name) for name in pool.registry.names()]


@router.get("/models/{model}", responses=problems(404, 422))
def get_model(model: str, request: Request) -> ModelInfo:
    """One model. `device` and `precision` are those in use, once it is loaded."""
    return service_of(request).pool.describe(model)
