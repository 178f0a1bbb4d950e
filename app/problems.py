"""Every error answer, as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mixergan import errors

STATUSES: dict[type[Exception], int] = {
    errors.ModelNotFound: 404,
    errors.ImageTooLarge: 413,
    errors.UnsupportedImage: 415,
    errors.ImageError: 422,
    errors.OptionError: 422,
    errors.MixerGANError: 503,  # busy, or the model cannot be loaded
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return JSONResponse(body, status, headers, media_type="application/problem+json")


async def answer(request: Request, error: Exception) -> Response:
    if isinstance(error, errors.MixerGANError):
        status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
        wait = "1" if isinstance(error, errors.Busy) else "5"
        return problem(status, str(error), {"Retry-After": wait} if status == 503 else None)
    if isinstance(error, RequestValidationError):
        return problem(422, "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))
    if isinstance(error, HTTPException):
        detail = f"{request.method} {request.url.path}: {error.detail}"
        return problem(error.status_code, detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return problem(400, "The connection closed before the whole body had arrived.")
    return problem(500, "The server failed. Its log has the cause.")


def install(app: FastAPI) -> None:
    for kind in (
        errors.MixerGANError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, answer)
