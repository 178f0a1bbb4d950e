"""Bounds the memory that requests can take: their bodies by bytes, their pictures by pixels."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from mixergan.errors import Busy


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


class PixelBudget:
    """Makes a picture wait its turn until it fits beside the others. A lone one always fits."""

    def __init__(self, size: float) -> None:
        self.size, self.used = size, 0
        self._line = asyncio.Lock()  # first come, first served, so a large picture cannot starve
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def hold(self, count: int) -> AsyncIterator[None]:
        async with self._line:
            while self.used and self.used + count > self.size:
                self._freed.clear()
                await self._freed.wait()
            self.used += count
        try:
            yield
        finally:
            self.used -= count
            self._freed.set()
