"""Copies of a compiled model, each for one thread at a time. They cost 25 to 45 MB apiece."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar

Lane = TypeVar("Lane")

PATIENCE = 8  # how many more callers have to wait than not, before a lane is added
MOST_WIDE = 2  # how many in a process may have several lanes at once


class Lanes(Generic[Lane]):
    """Makes one lane on first use, and up to `most` while callers keep having to wait."""

    _changed = threading.Condition()
    _wide: ClassVar[deque[weakref.ref["Lanes[Any]"]]] = deque()

    def __init__(self, make: Callable[[], Lane], most: int) -> None:
        self._make, self._most = make, most
        self._idle: list[Lane] = []
        self.count, self._allowed, self._pressure = 0, 1, 0

    @contextmanager
    def take(self) -> Iterator[Lane]:
        with self._changed:
            self._pressure = max(0, self._pressure + (-1 if self._idle else 1))
            if self._pressure > PATIENCE and self._allowed < self._most:
                self._widen()
            self._changed.wait_for(lambda: self._idle or self.count < self._allowed)
            lane = self._idle.pop() if self._idle else None
            self.count += lane is None
        try:
            lane = self._make() if lane is None else lane
            yield lane
        finally:
            with self._changed:
                if lane is None or self.count > self._allowed:
                    self.count -= 1
                else:
                    self._idle.append(lane)
                self._changed.notify_all()

    def _widen(self) -> None:
        self._allowed = self._most
        self._wide.append(weakref.ref(self))
        if len(self._wide) > MOST_WIDE and (oldest := self._wide.popleft()()):
            oldest._allowed, oldest._pressure = 1, 0
            while oldest.count > 1 and oldest._idle:
                oldest._idle.pop()
                oldest.count -= 1
