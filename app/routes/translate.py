from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.service import service_of
from app.uploads import read_upload
from mixergan.options import Options

router = APIRouter()


@router.post("/translate/{model}", response_class=Response)
async def translate(model: str, options: Annotated[Options, Query()], request: Request) -> Response:
    """Translates the picture in the body, or in the multipart field `file`."""
    service = service_of(request)
    translator = await service.translator(model)
    with service.uploads.account() as reserve:
        data = await read_upload(request, service.limits, reserve)
        result = await service.translate(translator, data, options)
    timing = ", ".join(f"{stage};dur={ms:.2f}" for stage, ms in result.milliseconds.items())
    headers = {"Server-Timing": timing, "X-Model-Revision": translator.bundle.revision}
    return Response(result.data, media_type=f"image/{result.format}", headers=headers)
