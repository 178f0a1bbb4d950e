"""Makes the next batches on other threads while one is learnt from."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Batch = TypeVar("Batch")


class Prefetcher(Generic[Batch]):
    def __init__(self, make: Callable[[int], Batch], threads: int) -> None:
        self._make, self._threads = make, threads
        self._pool = ThreadPoolExecutor(threads)
        self._coming: dict[int, Future[Batch]] = {}

    def __getitem__(self, step: int) -> Batch:
        for later in range(step, step + self._threads + 1):
            if later not in self._coming:
                self._coming[later] = self._pool.submit(self._make, later)
        return self._coming.pop(step).result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
