"""The POST that announces the end of a job, signed as https://www.standardwebhooks.com says."""

import json
from datetime import UTC, datetime

import httpx2
from standardwebhooks import Webhook

from mixergan.errors import OptionError
from mixergan.settings import Settings

from .info import JobSummary

TIMEOUT = 15  # seconds
DEFAULT_PORTS = {"http": 80, "https": 443}


def check_address(address: str, settings: Settings) -> httpx2.URL:
    """The request is made from what this returns, so that it cannot be read in a second way."""
    try:
        url = httpx2.URL(address)
    except (httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL()
    if url.scheme not in DEFAULT_PORTS or url.userinfo or not 0 <= (url.port or 0) < 2**16:
        raise OptionError("webhook: give an http:// or https:// address, with no user name.")
    host = url.netloc.decode().removesuffix(f":{url.port}")
    place = f"{host}:{DEFAULT_PORTS[url.scheme] if url.port is None else url.port}"
    if not {host, place}.intersection(settings.webhook_hosts):
        raise OptionError(f"webhook: {place!r} is not in the server's MIXERGAN_WEBHOOK_HOSTS.")
    return url


def event_of(job: JobSummary) -> str:
    data = job.model_dump(mode="json")
    return json.dumps({"type": f"job.{job.status}", "timestamp": data["finished"], "data": data})


def deliver(settings: Settings, address: str, event_id: str, event: str) -> str | None:
    """Makes one attempt, and gives the cause if it fails. A redirect is a failure."""
    try:
        url, now = check_address(address, settings), datetime.now(UTC)  # the list may have changed
        headers = {
            "content-type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(settings.webhook_secret).sign(event_id, now, event),
        }
        with httpx2.stream(
            "POST", url, content=event, headers=headers, timeout=TIMEOUT, follow_redirects=False
        ) as answer:
            return None if answer.is_success else f"It answered {answer.status_code}."
    except (OptionError, httpx2.HTTPError) as error:
        return f"{type(error).__name__}: {error}"
