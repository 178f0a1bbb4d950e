from functools import lru_cache

from fastapi import APIRouter, Request, Response
from starlette.datastructures import QueryParams

from mixergan.errors import validated
from mixergan.options import Options

from .. import metrics, openapi
from ..service import service_of
from ..uploads import read_picture

router = APIRouter(tags=["Translate"])

# The route parses these itself: FastAPI's own parsing takes a quarter of the event loop's time.
PARAMETERS = [
    {
        "name": "model",
        "in": "path",
        "required": True,
        "schema": openapi.MODEL,
        "example": "horse2zebra",
    },
    *({"name": n, "in": "query", "schema": s} for n, s in openapi.fields(Options).items()),
]
RESULT = {
    "description": "The picture, upright and at its own size.",
    "content": openapi.files("image/jpeg", "image/png", "image/webp", "image/gif"),
    "headers": {
        "Server-Timing": {"description": "Milliseconds by stage.", "schema": {"type": "string"}},
        "X-Model-Revision": {"description": "The model's revision.", "schema": {"type": "string"}},
        "X-Subject-Area": {
            "description": "The share of the picture that is subject. 0 if none was found.",
            "schema": {"type": "number"},
        },
    },
}


@lru_cache(64)
def parse_options(query: bytes) -> Options:
    return validated(Options, **QueryParams(query))


def format_area(area: float) -> str:
    """A plain decimal with no exponent. It is never 0 for a subject that is merely small."""
    return f"{max(area, 1e-6):.6f}".rstrip("0").rstrip(".") if area else "0"


@router.post(
    "/translate/{model}",
    response_class=Response,
    responses={200: RESULT} | openapi.problems(404, 408, 413, 415, 422, 503),
    openapi_extra=openapi.body(
        openapi.form({"file": openapi.FILE}, {"mask": openapi.FILE}) | openapi.files()
    )
    | {"parameters": PARAMETERS},
)
async def translate(request: Request) -> Response:
    """Translates the picture in the body, or in the multipart field `file`.

    The field `mask` may hold a picture of the same size, whose white is taken for the subject.
    """
    service, model = service_of(request), request.path_params["model"]
    options = parse_options(request.scope["query_string"])
    translator = await service.translator(model)
    request.scope["model"] = name = model.partition("@")[0]  # for the metrics, now that it is known
    with service.byte_budget.upload() as reserve:
        data, mask = await read_picture(request, service.settings, reserve)
        result = await service.translate(translator, data, mask, options, request.receive)
    metrics.count_translation(name, result)
    service.byte_budget.check_room_for_answer()
    timing = ", ".join(f"{stage};dur={ms:.2f}" for stage, ms in result.milliseconds.items())
    headers = {
        "Server-Timing": timing,
        "X-Model-Revision": result.revision,
        "X-Subject-Area": format_area(result.subject_area),
    }
    return Response(result.data, media_type=f"image/{result.format}", headers=headers)
