"""Calls to a server, tried again for as long as that may help. Every one is safe to repeat."""

import random
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any

import httpx2

from mixergan import errors

TRANSIENT = {408, 429, 502, 503, 504}
LONGEST_PAUSE = 10  # seconds, unless the server asks for more
FIRST_CONTACT_RETRIES = 2  # an address that has never answered is more likely wrong than busy


def error_of(answer: httpx2.Response) -> errors.MixerGANError:
    with suppress(ValueError, LookupError, TypeError):
        problem = answer.json()
        detail, kind = problem["detail"], vars(errors).get(problem.get("error"))
        known = isinstance(kind, type) and issubclass(kind, errors.MixerGANError)
        return (kind if kind and known else errors.ServerError)(detail)
    kind = errors.Busy if answer.status_code in (429, 503) else errors.ServerError
    return kind(f"The server answered {answer.status_code} {answer.reason_phrase}.")


class Connection:
    def __init__(
        self,
        url: str,
        key: str | None,
        timeout: float,
        retries: int,
        transport: httpx2.BaseTransport | None,
    ) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise errors.OptionError("The server's address has to start with http:// or https://.")
        self._http = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key.strip()}".encode()} if key else {},  # type: ignore[arg-type]
            timeout=httpx2.Timeout(timeout, connect=10),
            transport=transport,
        )
        self._retries, self._has_answered = retries, False

    def close(self) -> None:
        self._http.close()

    def call(
        self, method: str, path: str, *, into: IO[bytes] | None = None, **request: Any
    ) -> httpx2.Response:
        """The answer's body is read, or else written `into` a file."""
        for attempt in count():
            pause, retries = min(0.25 * 2**attempt, LONGEST_PAUSE), self._retries
            try:
                answer = self._send(method, path, into, request)
                if answer.is_success:
                    return answer
                error = error_of(answer)
                if method == "DELETE" and attempt and isinstance(error, errors.JobNotFound):
                    return answer  # an earlier attempt worked, and its answer was lost
                if answer.status_code not in TRANSIENT:
                    retries = 0
                elif isinstance(error, errors.BundleError | errors.DeviceError):
                    retries = min(retries, 1)  # waiting seldom fixes these
                with suppress(KeyError, ValueError):
                    pause = max(pause, float(answer.headers["retry-after"]))
            except httpx2.TransportError as failure:
                place = self._http.base_url.netloc.decode()
                error = errors.ServerError(f"The server at {place} cannot be reached: {failure}")
                if isinstance(failure, httpx2.ConnectError) and not self._has_answered:
                    retries = min(retries, FIRST_CONTACT_RETRIES)
            if attempt >= retries:
                break
            time.sleep(pause * random.uniform(1, 1.2))  # so that callers do not return together
        raise error

    def _send(
        self, method: str, path: str, into: IO[bytes] | None, request: dict[str, Any]
    ) -> httpx2.Response:
        with self._http.stream(method, path, **request) as answer:
            self._has_answered = True
            if into and answer.is_success:
                into.seek(0)
                into.truncate()
                into.writelines(answer.iter_bytes())
            else:
                answer.read()
            return answer

    def pages(self, path: str) -> Iterator[Any]:
        query: str | None = "?limit=1000"
        while query:
            answer = self.call("GET", path + query)
            yield answer.json()
            query = answer.links.get("next", {}).get("url")
