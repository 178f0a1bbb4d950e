"""Bounds what requests can take: bytes of memory, and slots in the queue."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from starlette.types import ASGIApp, Receive, Scope, Send

from mixergan.errors import Busy

from .problems import problem_for

REFUSALS_A_SECOND = 200
LONGEST_PAUSE = 0.9  # seconds


class ByteBudget:
    """The bytes of uploads in progress, and of answers that their callers have yet to read."""

    def __init__(self, size: float) -> None:
        self.size, self.uploaded, self.unread = size, 0, 0

    @contextmanager
    def upload(self) -> Iterator[Callable[[int], None]]:
        """Yields a function that reserves bytes until the block ends. A lone upload always fits."""
        held = 0

        def reserve(count: int) -> None:
            nonlocal held
            used = self.uploaded + self.unread
            if used > held and used + count > self.size:
                raise Busy("The server is holding as many pictures as it may. Try again shortly.")
            self.uploaded += count
            held += count

        try:
            yield reserve
        finally:
            self.uploaded -= held

    def check_room_for_answer(self) -> None:
        """An answer can be far larger than its upload, so admitting uploads does not bound them.

        Answers may overdraw the budget by a quarter, so that finished work is seldom thrown away.
        """
        if self.unread and self.uploaded + self.unread > 1.25 * self.size:
            raise Busy("Too many answers are waiting to be read. Try again shortly.")


class RequestQueue:
    """Counts the pictures that have arrived whole and are not yet answered."""

    def __init__(self, size: int) -> None:
        self.size, self.used = size, 0
        self.refusal = f"The server already has {size} pictures to do. Try again shortly."

    @property
    def full(self) -> bool:
        return self.used >= self.size

    @contextmanager
    def slot(self) -> Iterator[None]:
        if self.full:
            raise Busy(self.refusal)
        self.used += 1
        try:
            yield
        finally:
            self.used -= 1


class LoadSheddingMiddleware:
    """Refuses translations while the queue is full, as cheaply as can be: they are not logged.

    Refusals are spaced out, or callers that retry at once would take the cores from the rest.
    """

    def __init__(self, app: ASGIApp, queue: RequestQueue) -> None:
        self.app, self.queue = app, queue
        self._refusal, self._next = problem_for(Busy(queue.refusal)), 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (self.queue.full and scope.get("path", "").startswith("/translate/")):
            return await self.app(scope, receive, send)
        now, scope["refused_as_busy"] = time.monotonic(), True
        pause = min(max(0, self._next - now), LONGEST_PAUSE)
        self._next = now + pause + 1 / REFUSALS_A_SECOND
        await asyncio.sleep(pause)
        headers = list(self._refusal.raw_headers)  # a copy, as outer middleware adds to it
        await send({"type": "http.response.start", "status": 503, "headers": headers})
        await send({"type": "http.response.body", "body": self._refusal.body})
