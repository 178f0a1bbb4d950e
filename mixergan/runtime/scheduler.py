"""The threads that translate pictures, and the order in which they take them."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from mixergan.runtime import count_gpus
from mixergan.runtime.allocator import return_freed_memory, reuse_freed_memory
from mixergan.runtime.batching import SIZES
from mixergan.runtime.lanes import Lanes
from mixergan.settings import Settings

Item = TypeVar("Item")
Result = TypeVar("Result")

LONGEST_YIELD = 0.1  # seconds: however busy the foreground is, the background moves this often
LARGE_TASK, CROWDED = 256 * 2**20, 768 * 2**20  # bytes, of one picture and of all that are running


def in_order(
    items: Iterable[Item], start: Callable[[Item], Future[Result]], window: int
) -> Generator[tuple[Item, Future[Result]], None, None]:
    """Each item with its outcome, with at most `window` of them started and not yet handed over.

    An item that fails to start has that failure as its outcome. Closing drops those that wait.
    """
    started: deque[tuple[Item, Future[Result]]] = deque()
    try:
        for item in items:
            try:
                outcome = start(item)
            except Exception as error:
                (outcome := Future()).set_exception(error)
            started.append((item, outcome))
            if len(started) >= window:
                yield started.popleft()
        while started:
            yield started.popleft()
    finally:
        for _, outcome in started:
            outcome.cancel()


class Task(NamedTuple):
    work: Callable[[], Any]
    memory: float  # bytes
    background: bool
    outcome: Future[Any]


def release_frames(error: BaseException | None) -> None:
    """A traceback would keep the failed work's variables, and so its pixels, in memory."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


class Scheduler:
    """First come, first served, within a budget of memory that a lone picture always fits.

    Up to `width` pictures run at once. Background work starts only while there is no other, and
    one more thread stands by, so that the other waits for it only when memory is short.
    """

    def __init__(self, width: int, memory: float) -> None:
        self.width, self._budget = width, memory
        self._foreground: deque[Task] = deque()
        self._background: deque[Task] = deque()
        self._running: list[Task] = []
        self._background_due = 0.0
        self._closed = False
        self._changed = threading.Condition()
        for _ in range(width + 1):
            threading.Thread(target=self._serve, name="translate", daemon=True).start()

    @classmethod
    def of(cls, settings: Settings) -> "Scheduler":
        reuse_freed_memory()
        # Threads that wait for a GPU are what its batches are made of, so it needs more.
        waiting = SIZES[-1] * count_gpus(settings.device)
        return cls(settings.cores + waiting, settings.working_bytes)

    def submit(
        self, work: Callable[[], Result], memory: float, *, background: bool = False
    ) -> Future[Result]:
        """Work whose future is cancelled before its turn is dropped."""
        task = Task(work, memory, background, Future())
        task.outcome.add_done_callback(self._forget)
        with self._changed:
            if self._closed:
                task.outcome.cancel()
            (self._background if background else self._foreground).append(task)
            if self._next_queue():
                self._changed.notify()
        return task.outcome

    def close(self) -> None:
        """Drops what is waiting, and returns when what has started has ended."""
        with self._changed:
            self._closed = True
            for task in (*self._foreground, *self._background):
                task.outcome.cancel()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running)

    def _forget(self, outcome: Future[Any]) -> None:
        """A cancelled task would otherwise keep its picture in memory until its turn."""
        if outcome.cancelled():
            with self._changed:
                self._foreground = deque(t for t in self._foreground if t.outcome is not outcome)
                self._changed.notify()

    def _next_queue(self) -> deque[Task] | None:
        """The queue whose turn it is, if there is room for one from it."""
        behind = sum(task.background for task in self._running)
        if self._background and behind < self.width:
            calm = not self._foreground and behind == len(self._running)
            if calm or (not behind and time.monotonic() > self._background_due):
                return self._background
        return self._foreground if len(self._running) - behind < self.width else None

    def _take(self) -> Task | None:
        while queue := self._next_queue():
            task = queue[0]
            used = sum(running.memory for running in self._running)
            if used and used + task.memory > self._budget and not task.outcome.cancelled():
                break
            if queue.popleft().outcome.set_running_or_notify_cancel():
                if task.background:
                    self._background_due = time.monotonic() + LONGEST_YIELD
                self._running.append(task)
                return task
        return None

    def _serve(self) -> None:
        task = None
        while True:
            with self._changed:
                if task:
                    self._running.remove(task)
                    task = None  # or an idle thread would keep its last picture in memory
                while not self._closed and not (task := self._take()):
                    self._changed.wait()
                if self._closed:
                    self._changed.notify_all()
                    return
                if self._next_queue():
                    self._changed.notify()
                is_crowded = sum(running.memory for running in self._running) > CROWDED
            assert task
            if (is_crowded and Lanes.drop_cold()) or task.memory > LARGE_TASK:
                return_freed_memory()
            try:
                task.outcome.set_result(task.work())
            except BaseException as error:
                release_frames(error)
                task.outcome.set_exception(error)
