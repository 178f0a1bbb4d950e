"""The parts of the OpenAPI document that FastAPI cannot infer: streamed bodies, errors, keys."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

from mixergan.settings import Settings

from .access import PUBLIC_PATHS
from .keys import owners
from .problems import MEDIA_TYPE, Problem

FILE = {"type": "string", "format": "binary"}
MODEL = {"type": "string", "examples": ["horse2zebra"]}

STATUS_DESCRIPTIONS = {
    401: "The API key is missing or wrong.",
    403: "A foreign web page sent the request, or the host name is not allowed.",
    404: "There is no such model or job.",
    408: "The upload stalled, or was too slow.",
    409: "The job is not in a state that allows this.",
    410: "Stored results are missing or damaged.",
    413: "The upload is past a limit.",
    415: "The input is not a picture in a format that is read.",
    422: "The input is damaged, or an option is wrong.",
    503: "The server is busy, or a model or the jobs' storage is out of order. See `Retry-After`.",
    507: "The disk is full.",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describes these error statuses, and 401 and 403, which access control can add."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        code: {"description": STATUS_DESCRIPTIONS[code], "content": content}
        for code in (401, 403, *statuses)
    }


def files(*media_types: str) -> dict[str, Any]:
    """Some generators of clients ignore a file unless it may be an `application/octet-stream`."""
    return {kind: {"schema": FILE} for kind in (*media_types, "application/octet-stream")}


def with_empty_example(field: dict[str, Any]) -> dict[str, Any]:
    """Swagger UI makes up a value, such as the minimum, for a field with no default or example."""
    is_file = FILE in (field, field.get("items"))
    return field if is_file or field.keys() & {"default", "examples"} else field | {"example": ""}


def form(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    properties = required | {name: with_empty_example(s) for name, s in (optional or {}).items()}
    schema = {"type": "object", "required": list(required), "properties": properties}
    return {"multipart/form-data": {"schema": schema}}


def body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A query, header or form has no null. An optional value is left out."""
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return schema.get("anyOf", [{}])[0] | rest


def fields(model: type[BaseModel]) -> dict[str, Any]:
    return {name: without_null(s) for name, s in model.model_json_schema()["properties"].items()}


def describe(app: FastAPI, settings: Settings) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, summary=app.summary, routes=app.routes
    )
    document["servers"] = [{"url": "."}]  # relative, so that it keeps a proxy's path prefix
    components = document["components"]
    components["schemas"]["Problem"] = Problem.model_json_schema()
    if needs_key := bool(owners(settings)):
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            for parameter in operation.get("parameters", []):
                parameter["schema"] = without_null(parameter["schema"])
            if needs_key and not PUBLIC_PATHS.fullmatch(path):
                operation["security"] = [{"key": []}]
    return document
