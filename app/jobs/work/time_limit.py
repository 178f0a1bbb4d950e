"""Gives up on a picture that hangs. A thread cannot be stopped, so its thread is left behind."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from mixergan.errors import ImageError
from mixergan.runtime.scheduler import Scheduler

Result = TypeVar("Result")

PICTURE_SECONDS = 120

threads = ThreadPoolExecutor(1000, "picture")  # it starts one only when none is idle


def run_in_time(work: Callable[[], Result]) -> Result:
    try:
        return threads.submit(work).result(PICTURE_SECONDS)
    except TimeoutError:
        raise ImageError(f"The picture was given up after {PICTURE_SECONDS:g} seconds.") from None


class TimeLimitedScheduler:
    """Limits the time that a picture runs, not the time that it waits for a thread."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self.width = scheduler, scheduler.width

    def submit(self, work: Callable[[], Result], *cost: Any, **options: Any) -> Future[Result]:
        return self._scheduler.submit(partial(run_in_time, work), *cost, **options)
