"""Times the stages of one translation."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}
        self._adding = threading.Lock()  # the frames of an animation share one stopwatch

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """A stage that runs again, for another subject or frame, adds to its time."""
        start = time.perf_counter()
        yield
        elapsed = 1000 * (time.perf_counter() - start)
        with self._adding:
            self.milliseconds[stage] = self.milliseconds.get(stage, 0) + elapsed
