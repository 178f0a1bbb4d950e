"""Redirects `/jobs/` to `/jobs`. Starlette's own redirect would drop a proxy's path prefix."""

from urllib.parse import quote

from fastapi import HTTPException
from fastapi.responses import RedirectResponse
from starlette.types import Receive, Scope, Send


async def drop_final_slash(scope: Scope, receive: Receive, send: Send) -> None:
    """The router's answer to a path that no route has. A relative address keeps any prefix."""
    path = scope["path"].rstrip("/")
    if not path or path == scope["path"]:
        raise HTTPException(404)
    address = "../" * (len(scope["path"]) - len(path)) + quote(path.rpartition("/")[2])
    if query := scope["query_string"].decode("latin-1"):
        address += f"?{query}"
    await RedirectResponse(address)(scope, receive, send)
