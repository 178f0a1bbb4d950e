"""Every error answer, as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mixergan import errors

from .logs import request_id

MEDIA_TYPE = "application/problem+json"

STATUSES: dict[type[Exception], tuple[int, dict[str, str]]] = {
    errors.Unauthorized: (401, {"WWW-Authenticate": "Bearer"}),
    errors.ModelNotFound: (404, {}),
    errors.JobNotFound: (404, {}),
    errors.JobConflict: (409, {}),
    errors.DataLost: (410, {}),
    errors.ImageTooLarge: (413, {}),
    errors.JobTooLarge: (413, {}),
    errors.UnsupportedImage: (415, {}),
    errors.ImageError: (422, {}),
    errors.OptionError: (422, {}),
    errors.StorageFull: (507, {}),
    errors.Busy: (503, {"Retry-After": "1"}),
    errors.MixerGANError: (503, {"Retry-After": "5"}),  # a model, device or store is out of order
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")
    error: str | None = Field(None, description="Its class in `mixergan.errors`, if it has one.")


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, error: str | None = None
) -> Response:
    detail = detail.encode(errors="replace").decode()  # it may quote a name that is not Unicode
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, error=error)
    return Response(body.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def problem_for(error: errors.MixerGANError) -> Response:
    status, headers = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    return problem(status, str(error), headers, type(error).__name__)


async def handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = errors.OptionError(errors.explain(error))
    if isinstance(error, errors.MixerGANError):
        return problem_for(error)
    if isinstance(error, HTTPException):
        detail = f"{request.method} {request.scope['path']}: {error.detail}"
        return problem(error.status_code, detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return problem(400, "The connection closed before the answer was ready.")
    # Starlette sends this answer from outside the middleware that adds the id to the others.
    headers = {"X-Request-ID": request_id.get() or ""}
    return problem(500, "The server failed. Its log has the cause.", headers)


def install(app: FastAPI) -> None:
    for kind in (
        errors.MixerGANError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, handle_error)
