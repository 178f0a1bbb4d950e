from fastapi import APIRouter, Request

from app.service import service_of
from mixergan.errors import BundleError

router = APIRouter()


@router.get("/healthz")
async def live() -> dict[str, str]:
    """Answers as long as the process does."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    """Ready once a real inference has run."""
    if not service_of(request).pool.has_run:
        raise BundleError("No model has run yet. GET /models shows why they failed to load.")
    return {"status": "ready"}
