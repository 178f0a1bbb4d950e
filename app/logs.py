"""The server's log: one line for each request or event, with the request's id."""

import json
import logging
import re
import secrets
import sys
import time
from contextvars import ContextVar
from datetime import UTC, datetime

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mixergan.settings import Settings

from . import metrics

log = logging.getLogger("app.requests")

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

GIVEN_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
PROBES = {"/healthz", "/readyz", "/metrics"}  # logged only when they fail


class Formatter(logging.Formatter):
    def __init__(self, *, structured: bool) -> None:
        super().__init__()
        self.structured = structured

    def format(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {})
        if current := request_id.get():
            fields = fields | {"request_id": current}
        if not self.structured:
            pairs = (f"{key}={json.dumps(value)}" for key, value in fields.items())
            return " ".join([super().format(record), *pairs])
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": moment, "level": record.levelname, "message": super().format(record)}
        return json.dumps(head | fields)


def configure(settings: Settings) -> None:
    chosen = settings.log_format
    structured = chosen == "json" or (chosen == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(structured=structured))
    logging.basicConfig(handlers=[handler], force=True)
    for package in ("mixergan", "app", "uvicorn"):
        logging.getLogger(package).setLevel(logging.INFO)


class RequestLog:
    """Gives each request an id, a line and a count. Query strings and headers are left out."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id.set(identity := given if GIVEN_ID.fullmatch(given) else secrets.token_hex(8))
        status, start = 500, time.perf_counter()

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode())]
            await send(message)

        try:
            await self.app(scope, receive, noting)
        finally:
            seconds, route = time.perf_counter() - start, getattr(scope.get("route"), "path", "")
            metrics.count_request(route, scope.get("model", ""), status, seconds)
            if "shed" not in scope and (status >= 400 or route not in PROBES):
                fields = {"method": scope["method"], "path": scope["path"], "status": status}
                log.info("Request", extra={"fields": fields | {"ms": round(1000 * seconds, 1)}})
