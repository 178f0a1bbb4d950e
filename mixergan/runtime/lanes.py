"""Copies of a compiled model, each for one thread at a time. They cost about 20 MB apiece."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar
from weakref import WeakSet

Lane = TypeVar("Lane")

PATIENCE = 8  # how many more callers have to wait than not, before a lane is added
COLD_SECONDS = 2  # for which a spare lane has to go unused, before its place is taken


class Lanes(Generic[Lane]):
    """Makes one lane on first use, and up to `most` while callers keep having to wait.

    A process has spare lanes enough for two of these to be at their widest, and two more: a
    picture passes through several networks.
    """

    _changed = threading.Condition()
    _all: ClassVar[WeakSet["Lanes[Any]"]] = WeakSet()

    def __init__(self, make: Callable[[], Lane], most: int) -> None:
        self._make, self._most = make, most
        self._idle: list[tuple[Lane, float]] = []  # and since when
        self.count, self._pressure = 0, 0
        with self._changed:
            self._all.add(self)

    @contextmanager
    def take(self) -> Iterator[Lane]:
        with self._changed:
            self._pressure = min(max(0, self._pressure + (-1 if self._idle else 1)), 2 * PATIENCE)
            while self.count and not (self._idle or self._may_widen()):
                self._changed.wait()
            lane = self._idle.pop()[0] if self._idle else None
            if lane is None:
                self.count, self._pressure = self.count + 1, 0
        try:
            lane = self._make() if lane is None else lane
            yield lane
        finally:
            with self._changed:
                if lane is None:
                    self.count -= 1
                else:
                    self._idle.append((lane, time.monotonic()))
                self._changed.notify_all()

    @classmethod
    def drop_cold(cls) -> bool:
        """Frees the lanes that have gone unused, of every model. Says whether there were any."""
        dropped, since = False, time.monotonic() - COLD_SECONDS
        with cls._changed:
            for lanes in cls._all:
                while lanes._idle and lanes._idle[0][1] <= since:
                    del lanes._idle[0]
                    lanes.count, dropped = lanes.count - 1, True
        return dropped

    def _may_widen(self) -> bool:
        if self._pressure < PATIENCE or self.count >= self._most:
            return False
        wide = [lanes for lanes in self._all if lanes.count > 1]
        if sum(lanes.count - 1 for lanes in wide) < 2 * self._most:
            return True
        for lanes in wide:
            if lanes._idle and lanes._idle[0][1] <= time.monotonic() - COLD_SECONDS:
                del lanes._idle[0]
                lanes.count -= 1
                return True
        return False
