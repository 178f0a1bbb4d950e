from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from mixergan.errors import BundleError
from mixergan.runtime.driver import check_gpus

from ..metrics import Collector
from ..openapi import problems
from ..service import service_of

router = APIRouter(tags=["Health"])


@router.get("/healthz")
async def live() -> dict[str, str]:
    """Answers as long as the process does."""
    return {"status": "ok"}


@router.get("/readyz", responses={503: problems(503)[503]})
async def ready(request: Request) -> dict[str, str]:
    """Ready once a real inference has run, and for as long as the device works."""
    check_gpus()
    if not service_of(request).pool.has_run:
        raise BundleError("No model has run yet. GET /models shows why they failed to load.")
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse, responses=problems())
def metrics(request: Request) -> PlainTextResponse:
    """In Prometheus's text format."""
    text = generate_latest(Collector(service_of(request).jobs.totals()))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
