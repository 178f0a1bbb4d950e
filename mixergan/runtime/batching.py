"""Makes batches of whatever is waiting, for devices that one thread has to own."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from mixergan.imaging import Pixels
from mixergan.runtime import Inference

Kind = TypeVar("Kind", bound=Hashable)

SIZES = (1, 4, 16)  # few, as each needs its own plan on a GPU
LEAST_GAIN = 1.1
TRIALS = 6  # runs of each size, of which the best counts: the first plans, and any may be disturbed


@dataclass
class Waiting(Generic[Kind]):
    kind: Kind
    picture: Pixels
    result: Future[Inference] = field(default_factory=Future)


def choose_size(waiting: int, seconds: Mapping[int, Sequence[float]]) -> int:
    """The size that costs least for each picture. One that is still on trial is tried when full."""

    def cost(size: int) -> float:
        if len(times := seconds.get(size, ())) < TRIALS:
            return 0 if size <= waiting else math.inf
        return min(times) / min(size, waiting) * (LEAST_GAIN if size > 1 else 1)

    return min(SIZES, key=cost)


class Batcher(Generic[Kind]):
    """One thread for each device. Only pictures of one kind and shape share a batch."""

    def __init__(self, devices: Sequence[Callable[[Kind, Pixels], Pixels]]) -> None:
        self._waiting: deque[Waiting[Kind]] = deque()
        self._arrived = threading.Condition()
        for run in devices:
            threading.Thread(target=self._serve, args=(run,), name="gpu", daemon=True).start()

    def run(self, kind: Kind, picture: Pixels) -> Inference:
        with self._arrived:
            self._waiting.append(entry := Waiting(kind, picture))
            self._arrived.notify()
        return entry.result.result()

    def _serve(self, run: Callable[[Kind, Pixels], Pixels]) -> None:
        timings: dict[Hashable, dict[int, list[float]]] = {}
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._waiting)
                kind, shape = self._waiting[0].kind, self._waiting[0].picture.shape
                mates = [e for e in self._waiting if (e.kind, e.picture.shape) == (kind, shape)]
                seconds = timings.setdefault((hash(kind), shape), {})
                size = choose_size(len(mates), seconds)
                taken = set(map(id, mates := mates[:size]))
                self._waiting = deque(e for e in self._waiting if id(e) not in taken)
            try:
                batch = np.stack([mates[n % len(mates)].picture for n in range(size)])
                start = time.perf_counter()
                results = run(kind, batch)
                if len(seconds.setdefault(size, [])) < TRIALS:
                    seconds[size].append(time.perf_counter() - start)
            except Exception as error:
                if size == 1:
                    mates[0].result.set_exception(error)
                    continue
                seconds[size] = [math.inf] * TRIALS  # it may not fit in memory, where fewer do
                with self._arrived:
                    self._waiting.extendleft(reversed(mates))
            else:
                for entry, result in zip(mates, results, strict=False):
                    entry.result.set_result(Inference(result, len(mates)))
