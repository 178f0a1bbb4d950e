"""Makes batches of whatever is waiting, for devices that one thread has to own."""

import logging
import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from mixergan.errors import DeviceError
from mixergan.imaging import Pixels
from mixergan.runtime import Inference

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Hashable)

SIZES = (1, 4, 16)  # few, as each needs its own plan on a GPU
LEAST_GAIN = 1.1
TRIALS = 6  # runs of each size, of which the best counts: the first plans, and any may be disturbed
PAUSE_SECONDS, LONGEST_PAUSE = 10, 600  # of a full device or a failed size, whose pause doubles


class DeviceFull(DeviceError):
    """The device has no memory for the batch at the moment."""


class DeviceLost(DeviceError):
    """The device can run nothing any more."""


@dataclass(eq=False)
class Waiting(Generic[Kind]):
    kind: Kind
    picture: Pixels
    alone: bool
    result: Future[Inference] = field(default_factory=Future)


def choose_size(
    waiting: int, seconds: Mapping[int, Sequence[float]], sizes: Sequence[int] = SIZES
) -> int:
    """The size that costs least for each picture. One that is still on trial is tried when full."""

    def cost(size: int) -> float:
        if len(times := seconds.get(size, ())) < TRIALS:
            return 0 if size <= waiting else math.inf
        return min(times) / min(size, waiting) * (LEAST_GAIN if size > 1 else 1)

    return min(sizes, key=cost)


class SizeRecord:
    """How each batch size has fared on one device, with one kind and shape of picture."""

    def __init__(self) -> None:
        self._seconds: dict[int, list[float]] = defaultdict(list)
        self._pauses: dict[int, tuple[float, float]] = {}  # how long, and until when

    def choose(self, waiting: int) -> int:
        paused = [size for size, (_, until) in self._pauses.items() if time.monotonic() < until]
        return choose_size(waiting, self._seconds, [size for size in SIZES if size not in paused])

    def note_success(self, size: int, seconds: float) -> None:
        self._pauses.pop(size, None)
        if len(self._seconds[size]) < TRIALS:
            self._seconds[size].append(seconds)

    def note_failure(self, size: int) -> None:
        pause = (
            min(2 * self._pauses[size][0], LONGEST_PAUSE) if size in self._pauses else PAUSE_SECONDS
        )
        self._pauses[size] = pause, time.monotonic() + pause


class Batcher(Generic[Kind]):
    """One thread for each device. Only pictures of one kind and shape share a batch.

    A batch that fails is run again in smaller ones. A device that is full or lost leaves its
    pictures to the others. `on_lost` is told the cause when the last one is lost.
    """

    def __init__(
        self, devices: Sequence[Callable[[Kind, Pixels], Pixels]], on_lost: Callable[[str], None]
    ) -> None:
        self._waiting: deque[Waiting[Kind]] = deque()
        self._arrived = threading.Condition()
        self._alive, self._resting = len(devices), 0
        self._on_lost, self._last_loss = on_lost, ""
        for run in devices:
            threading.Thread(target=self._serve, args=(run,), name="gpu", daemon=True).start()

    def run(self, kind: Kind, picture: Pixels, *, alone: bool = False) -> Inference:
        with self._arrived:
            if not self._alive:
                raise DeviceError(self._last_loss)
            self._waiting.append(entry := Waiting(kind, picture, alone))
            self._arrived.notify()
        return entry.result.result()

    def _serve(self, run: Callable[[Kind, Pixels], Pixels]) -> None:
        records: dict[Hashable, SizeRecord] = defaultdict(SizeRecord)
        while self._run_next(run, records):
            pass

    def _run_next(
        self, run: Callable[[Kind, Pixels], Pixels], records: dict[Hashable, SizeRecord]
    ) -> bool:
        """Says whether the device is still of use."""
        with self._arrived:
            self._arrived.wait_for(lambda: self._waiting)
            kind, shape = self._waiting[0].kind, self._waiting[0].picture.shape
            mates = [e for e in self._waiting if (e.kind, e.picture.shape) == (kind, shape)]
            record = records[hash(kind), shape]  # the kind itself would keep a model in memory
            size = 1 if mates[0].alone else record.choose(len(mates))
            taken = set(mates := mates[:size])
            self._waiting = deque(e for e in self._waiting if e not in taken)
        try:
            batch = np.stack([mates[n % len(mates)].picture for n in range(size)])
            start = time.perf_counter()
            results = run(kind, batch)
        except DeviceLost as error:
            self._retire(mates, str(error))
            return False
        except Exception as error:
            if size > 1:
                record.note_failure(size)
                self._put_back(mates)
            elif not (isinstance(error, DeviceFull) and self._leave_to_others(mates)):
                # Clients know the errors of `mixergan.errors` by name, and not this module's.
                is_ours = isinstance(error, DeviceError)
                mates[0].result.set_exception(DeviceError(str(error)) if is_ours else error)
        else:
            record.note_success(size, time.perf_counter() - start)
            for entry, result in zip(mates, results, strict=False):
                entry.result.set_result(Inference(result, len(mates)))
        return True

    def _put_back(self, entries: list[Waiting[Kind]]) -> None:
        with self._arrived:
            self._waiting.extendleft(reversed(entries))
            self._arrived.notify_all()

    def _leave_to_others(self, entries: list[Waiting[Kind]]) -> bool:
        """Hands the pictures over and rests this device, unless no other is at work."""
        with self._arrived:
            if self._alive - self._resting <= 1:
                return False
            self._resting += 1
            self._put_back(entries)
        time.sleep(PAUSE_SECONDS)
        with self._arrived:
            self._resting -= 1
        return True

    def _retire(self, entries: list[Waiting[Kind]], cause: str) -> None:
        with self._arrived:
            self._alive, self._last_loss = self._alive - 1, cause
            self._put_back(entries)
            if self._alive:
                log.error("A GPU takes no more work, which leaves %d. %s", self._alive, cause)
                return
            self._on_lost(cause)
            while self._waiting:
                self._waiting.popleft().result.set_exception(DeviceError(cause))
