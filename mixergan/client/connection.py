"""HTTP requests with retries. Every request that the client makes is safe to repeat."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import aclosing, closing, suppress
from itertools import count
from typing import IO, Any

import httpx2

from mixergan import errors

TRANSIENT = {408, 429, 502, 503, 504}
LONGEST_PAUSE = 10  # seconds, unless the server asks for more
FIRST_CONTACT_RETRIES = 2  # an address that has never answered is more likely wrong than busy


def error_of(answer: httpx2.Response) -> errors.MixerGANError:
    fallback = errors.Busy if answer.status_code in (429, 503) else errors.ServerError
    error = fallback(f"The server answered {answer.status_code} {answer.reason_phrase}.")
    with suppress(ValueError, LookupError, TypeError):  # a proxy's answer is in another form
        problem = answer.json()
        detail, kind = problem["detail"], vars(errors).get(problem.get("error"))
        known = isinstance(kind, type) and issubclass(kind, errors.MixerGANError)
        error = (kind if kind and known else errors.ServerError)(detail)
    error.status, error.request_id = answer.status_code, answer.headers.get("x-request-id")
    return error


class Connection(ABC):
    """Subclasses say how to wait: by suspending, or by blocking the thread."""

    _http_type: type[httpx2.Client | httpx2.AsyncClient]

    def __init__(
        self, url: str, key: str | None, timeout: float, retries: int, transport: Any
    ) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise errors.OptionError("The server's address has to start with http:// or https://.")
        self._http: Any = self._http_type(
            base_url=url,
            headers={"Authorization": f"Bearer {key.strip()}".encode()} if key else {},  # type: ignore[arg-type]
            timeout=httpx2.Timeout(timeout, connect=10),
            transport=transport,
        )
        self._retries, self._has_answered = retries, False

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def offload(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Does slow work, such as reading files, without holding up an event loop."""

    @abstractmethod
    async def _send(self, request: httpx2.Request, into: IO[bytes] | None) -> httpx2.Response: ...

    async def call(
        self, method: str, path: str, *, into: IO[bytes] | None = None, **request: Any
    ) -> httpx2.Response:
        """The answer's body is read, or else written `into` a file."""
        for attempt in count():
            pause, retries = min(0.25 * 2**attempt, LONGEST_PAUSE), self._retries
            if into:
                into.seek(0)
                into.truncate()
            try:
                answer = await self._send(self._http.build_request(method, path, **request), into)
                self._has_answered = True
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
            await self.sleep(pause * random.uniform(1, 1.2))  # spreads the callers' retries out
        raise error

    async def pages(self, path: str) -> list[Any]:
        pages, query = [], "?limit=1000"
        while query:
            answer = await self.call("GET", path + query)
            pages.append(answer.json())
            query = answer.links.get("next", {}).get("url", "")
        return pages


class AsyncConnection(Connection):
    _http_type = httpx2.AsyncClient

    async def close(self) -> None:
        await self._http.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.to_thread(work, *arguments)

    async def _send(self, request: httpx2.Request, into: IO[bytes] | None) -> httpx2.Response:
        async with aclosing(await self._http.send(request, stream=True)) as answer:
            if into and answer.is_success:
                async for chunk in answer.aiter_bytes():
                    into.write(chunk)
            else:
                await answer.aread()
            return answer


class BlockingConnection(Connection):
    _http_type = httpx2.Client

    async def close(self) -> None:
        self._http.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return work(*arguments)

    async def _send(self, request: httpx2.Request, into: IO[bytes] | None) -> httpx2.Response:
        with closing(self._http.send(request, stream=True)) as answer:
            if into and answer.is_success:
                into.writelines(answer.iter_bytes())
            else:
                answer.read()
            return answer
