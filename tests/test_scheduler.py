import threading
import weakref
from concurrent.futures import wait
from contextlib import closing
from functools import partial

from mixergan.runtime.lanes import Lanes
from mixergan.runtime.scheduler import Scheduler, in_order
from tests.support import wait_until


class Work:
    """Tasks that note their start, and end when told to."""

    def __init__(self, scheduler):
        self.scheduler, self.started, self.gates = scheduler, [], {}

    def add(self, name, memory=1, **options):
        gate = self.gates[name] = threading.Event()
        task = lambda: (self.started.append(name), gate.wait(30))  # noqa: E731
        return self.scheduler.submit(task, memory, **options)

    def expect(self, names, *, after=""):
        for name in after:
            self.gates[name].set()
        wait_until(lambda: len(self.started) >= len(names), 30)
        assert sorted(self.started) == sorted(names)


def test_the_memory_budget_is_kept_and_fair():
    work = Work(Scheduler(4, 10))
    for name, memory in zip("abcde", (4, 5, 50, 1, 9), strict=True):
        work.add(name, memory)
    work.expect("ab")  # d would fit, but then c might wait for ever
    work.expect("abc", after="ab")
    work.expect("abcde", after="c")


def test_cancelled_work_is_dropped():
    work = Work(Scheduler(1, 10))
    _, dropped, _ = (work.add(name) for name in "abc")
    assert dropped.cancel()
    work.expect("ac", after="a")


def test_the_background_leaves_a_thread_and_gives_way(monkeypatch):
    monkeypatch.setattr("mixergan.runtime.scheduler.LONGEST_YIELD", 1000)
    work = Work(Scheduler(2, 10))
    for name in "xyz":
        work.add(name, 4, background=True)
    work.expect("xy")
    for name in "ab":
        work.add(name)
    work.expect("xya")
    work.expect("xyab", after="xy")
    work.expect("xyabz", after="ab")


def test_the_background_is_not_starved(monkeypatch):
    monkeypatch.setattr("mixergan.runtime.scheduler.LONGEST_YIELD", 0)
    work = Work(Scheduler(1, 10))
    for name in "ab":
        work.add(name)
    work.expect("a")
    work.add("x", background=True)
    work.expect("ax")


def test_outcomes_come_in_order_and_few_are_started_ahead():
    started = []

    def start(number):
        started.append(1 / number)
        return scheduler.submit(partial(abs, number), 1)

    with closing(scheduler := Scheduler(2, 10)):
        outcomes = in_order(range(-1, 100), start, 3)
        futures = [next(outcomes)[1] for _ in range(3)]
        wait(futures)
    assert isinstance(futures.pop(1).exception(), ZeroDivisionError)
    assert [future.result() for future in futures] == [1, 1] and len(started) == 4


def test_background_work_counts_against_the_memory_too():
    work = Work(Scheduler(2, 10))
    work.add("x", 8, background=True)
    work.expect("x")
    work.add("a", 2)
    waiting = work.add("b", 8)
    work.expect("xa", after="a")
    assert not wait([waiting], timeout=0.1).done and not waiting.running()
    work.expect("xab", after="x")


def test_a_failure_does_not_keep_what_the_work_had_in_hand():
    references = []

    def decode():
        pixels = {"many"}
        references.append(weakref.ref(pixels))
        raise OSError("cut off")

    def fail():
        try:
            decode()
        except OSError as error:
            raise ValueError("damaged") from error

    with closing(scheduler := Scheduler(1, 10)):
        error = scheduler.submit(fail, 1).exception()
    assert isinstance(error.__cause__, OSError) and references[0]() is None


def test_large_pictures_take_the_memory_of_models_that_are_not_in_use(monkeypatch):
    monkeypatch.setattr("mixergan.runtime.lanes.COLD_SECONDS", 0)
    unused, busy = Lanes(object, 1), Lanes(object, 1)
    with unused.take() as first:
        pass
    with busy.take(), closing(scheduler := Scheduler(1, 2**31)):
        counts = [scheduler.submit(lambda: unused.count, size).result() for size in (2**20, 2**30)]
    assert counts == [1, 0] and busy.count == 1
    with unused.take() as second:
        assert second is not first
