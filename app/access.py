"""Who may call: decided from the headers alone, before any of the body is read."""

import hmac
import ipaddress
import re
from functools import lru_cache

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from mixergan.errors import OptionError, Unauthorized
from mixergan.settings import Settings

from .keys import digest, owners
from .problems import problem, problem_for

PUBLIC_PATHS = re.compile(r"/(healthz|readyz|docs/?|openapi\.json|(static|swagger)/.*)?")


def check_exposure(settings: Settings) -> None:
    """Refuses to listen beyond loopback with no API keys, unless that was asked for."""
    try:
        loopback = ipaddress.ip_address(settings.host).is_loopback
    except ValueError:
        loopback = settings.host == "localhost"
    if not (loopback or owners(settings) or settings.allow_anonymous):
        raise OptionError(
            f"On {settings.host!r} other machines could use this server. "
            "Set MIXERGAN_API_KEYS or MIXERGAN_NAMED_KEYS, or pass --allow-anonymous."
        )


@lru_cache(256)
def is_local_name(name: str) -> bool:
    """Whether the name is outside the public DNS, so that DNS rebinding cannot use it."""
    try:
        return bool(ipaddress.ip_address(name.strip("[]")))
    except ValueError:
        return "." not in name or name.endswith((".localhost", ".local", ".internal", ".svc"))


class AccessControlMiddleware:
    """Leaves the caller's identity in `scope["owner"]`. It is "" for a caller with no valid key."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.owners = owners(settings)
        self.hosts = {host.lower() for host in settings.allowed_hosts}
        self.origins = set(settings.cors_origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self.refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def refusal(self, scope: Scope) -> Response | None:
        headers, scope["owner"] = Headers(scope=scope), ""
        if PUBLIC_PATHS.fullmatch(scope["path"]):
            return None
        if self.owners:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            given = digest(key.strip().encode("latin-1"))
            matches = [known for known in self.owners if hmac.compare_digest(given, known)]
            if scheme.lower() == "bearer" and matches:
                scope["owner"] = self.owners[given]
                return None
            cause = "The API key is wrong." if key else "This server needs an API key."
            return problem_for(Unauthorized(f"{cause} Send `Authorization: Bearer KEY`."))
        # With no keys, a page on another site could use this server through a visitor's browser.
        if scope["method"] not in ("GET", "HEAD") and self.is_foreign(headers):
            remedy = "To allow it, add its origin to MIXERGAN_CORS_ORIGINS."
            return problem(403, f"A page from another site may not send work here. {remedy}")
        name = re.sub(r":\d+$", "", headers.get("host", "").lower())
        if is_local_name(name) or name in self.hosts or "*" in self.hosts:
            return None
        remedy = "Add it to MIXERGAN_ALLOWED_HOSTS, or set MIXERGAN_API_KEYS."
        return problem(403, f"Without keys this server does not answer to {name!r}. {remedy}")

    def is_foreign(self, headers: Headers) -> bool:
        """Browsers say where a request comes from. Other clients say nothing, and pass."""
        origin = headers.get("origin")
        if origin in self.origins or "*" in self.origins:
            return False
        if site := headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        return origin is not None and origin.partition("://")[2] != headers.get("host")
