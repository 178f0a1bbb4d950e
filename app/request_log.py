"""Gives each request an id, a line in the log and a count in the metrics."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import metrics
from .keys import owner_name
from .logs import request_id

log = logging.getLogger(__name__)

VALID_REQUEST_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
PROBES = {"/healthz", "/readyz", "/metrics"}  # logged only when they fail


class RequestLogMiddleware:
    """Query strings and headers are left out of the log, since they may hold keys."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        identity = given if VALID_REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        request_id.set(identity)
        status, start = 500, time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identity.encode())]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        finally:
            seconds, route = time.perf_counter() - start, getattr(scope.get("route"), "path", "")
            caller = owner_name(scope.get("owner", ""))
            metrics.count_request(route, scope.get("model", ""), caller, status, seconds)
            if "refused_as_busy" not in scope and (status >= 400 or route not in PROBES):
                fields = {"method": scope["method"], "path": scope["path"], "status": status}
                fields |= {"ms": round(1000 * seconds, 1)} | ({"caller": caller} if caller else {})
                log.info("Request", extra={"fields": fields})
