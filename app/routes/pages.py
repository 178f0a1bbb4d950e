"""The playground and the OpenAPI page. Neither asks another host for anything."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

STATIC = Path(__file__).parents[1] / "static"
POLICY = "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'"
REVALIDATE = {"Cache-Control": "no-cache"}  # or a browser may mix the scripts of two releases


class RevalidatedFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(REVALIDATE)
        return response


async def playground() -> Response:
    headers = {"Content-Security-Policy": POLICY} | REVALIDATE
    return FileResponse(STATIC / "index.html", headers=headers)


async def docs() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="MixerGAN API",
        swagger_js_url="swagger/swagger-ui-bundle.js",
        swagger_css_url="swagger/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )


def install(app: FastAPI) -> None:
    app.get("/", include_in_schema=False)(playground)
    app.get("/docs", include_in_schema=False)(docs)
    app.mount("/static", RevalidatedFiles(directory=STATIC))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
