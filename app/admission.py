"""Bounds what requests can take: bytes of memory, and places in the queue."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mixergan.errors import Busy

REFUSALS_A_SECOND = 200
LONGEST_PAUSE = 0.9  # seconds


class ByteBudget:
    """Refuses an upload that does not fit beside the others. A lone one always fits."""

    def __init__(self, size: float) -> None:
        self.size, self.used = size, 0

    @contextmanager
    def account(self) -> Iterator[Callable[[int], None]]:
        """Gives a function that takes bytes from the budget until the block ends."""
        held = 0

        def take(count: int) -> None:
            nonlocal held
            if self.used > held and self.used + count > self.size:
                raise Busy("The server is holding as many uploads as it may. Try again shortly.")
            self.used += count
            held += count

        try:
            yield take
        finally:
            self.used -= held


class Queue:
    """Counts the pictures that have arrived whole and are not yet answered."""

    def __init__(self, size: int) -> None:
        self.size, self.used = size, 0

    def check(self) -> None:
        if self.used >= self.size:
            raise Busy(f"The server already has {self.size} pictures to do. Try again shortly.")

    @contextmanager
    def place(self) -> Iterator[None]:
        self.check()
        self.used += 1
        try:
            yield
        finally:
            self.used -= 1


class Pacer:
    """Spaces refusals out, or callers that retry at once would take the cores from the rest."""

    def __init__(self) -> None:
        self._next = 0.0

    async def wait(self) -> None:
        now = time.monotonic()
        pause = min(max(0, self._next - now), LONGEST_PAUSE)
        self._next = now + pause + 1 / REFUSALS_A_SECOND
        await asyncio.sleep(pause)
