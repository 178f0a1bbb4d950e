"""Translates one pack, and tells a fault of a picture from a fault of the machine."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import cast

from mixergan.errors import BundleError, DeviceError, ImageError, MixerGANError, StorageError
from mixergan.options import Options
from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler, in_order
from mixergan.translator import Translation, Translator

from ..store import JobStore
from ..store.records import Row
from ..store.storage import read_from_pack
from .progress import Progress
from .time_limit import TimeLimitedScheduler, run_in_time

log = logging.getLogger(__name__)

PACKS_AT_ONCE = 4  # each of which can keep every core busy
MOST_CRASHES = 2  # on one picture, after the first crash on its pack
MOST_ATTEMPTS = 3  # of a pack. Attempts during an outage do not count


class Outage(Exception):
    """The disk, bucket, database or GPU is out of order. The pack waits, however long it lasts."""


class Stopping(BaseException):
    """Leaves a workflow unfinished. DBOS would record an `Exception` as its outcome."""


@dataclass
class Runner:
    """What the packs that one process is working on share."""

    store: JobStore
    scheduler: TimeLimitedScheduler
    pool: ModelPool[Translator]
    stopping: threading.Event

    def __post_init__(self) -> None:
        self._slots, self._next_in_line = threading.Semaphore(PACKS_AT_ONCE), threading.Lock()

    @contextmanager
    def slot(self, *, alone: bool) -> Iterator[None]:
        """Waits for room for one more pack or, if `alone`, until no other pack is running."""
        count = PACKS_AT_ONCE if alone else 1
        with self._next_in_line:
            for _ in range(count):
                self._slots.acquire()
        try:
            yield
        finally:
            self._slots.release(count)


class PackRun:
    """One process's attempts at a pack.

    After a crash or an unexplained error, its pictures run one at a time and with no other pack's,
    so that a second crash or error can be blamed on the picture that was running.
    """

    def __init__(self, runner: Runner, pack: str) -> None:
        self._runner, self._store, self._pack = runner, runner.store, pack
        self._faults, self._counted = 0, set[int]()

    def should_retry(self, error: BaseException) -> bool:
        self._faults += not isinstance(error, Outage)
        return self._faults < MOST_ATTEMPTS

    def attempt(self) -> None:
        job = self._pack.partition("/")[0]
        try:
            self._check_stopping()
            if (progress := Progress(self._store, self._pack)).pending:
                workflows = self._store.queue.find(workflow_ids=[self._pack])
                crashed = any((workflow.recovery_attempts or 0) > 1 for workflow in workflows)
                with self._runner.slot(alone=(alone := crashed or self._faults > 0)):
                    self._translate(progress, alone=alone)
            return
        except (StorageError, DeviceError) as error:
            cause = str(error)
        # Raised outside `except`: DBOS keeps each error, and its traceback would hold the pack.
        log.warning("Job %s is held up. %s", job, cause)
        with suppress(StorageError):
            self._store.records.change(job, error=f"Trying again. {cause}")
        raise Outage(cause)

    def _check_stopping(self) -> None:
        if self._runner.stopping.is_set():
            raise Stopping

    def _translate(self, progress: Progress, *, alone: bool) -> None:
        self._check_stopping()
        job, scheduler = progress.job, cast(Scheduler, self._runner.scheduler)
        if job.status == "queued" and not progress.save():
            return
        try:
            stored_model = partial(self._store.models.open, job.revision, job.model)
            translator = self._runner.pool.get_revision(job.revision, stored_model).result()
        except BundleError as error:
            return self._store.records.end(job.id, "failed", str(error))
        options, content = Options(**job.options), self._store.storage.get(self._pack)

        def start(item: Row) -> Future[Translation]:
            if alone and item.position not in self._counted:
                if item.tries >= MOST_CRASHES:
                    raise ImageError("Workers crashed on this picture, so it was given up.")
                progress.count_try(item)
                self._counted.add(item.position)
            data = read_from_pack(content, item.start, item.size, item.checksum)
            submit = partial(translator.submit, scheduler, data, options, background=True)
            return run_in_time(submit)  # reading the header can hang too

        with closing(in_order(progress.pending, start, 1 if alone else scheduler.width + 1)) as run:
            for item, outcome in run:
                if (fault := outcome.exception()) is None:
                    progress.succeed(item, outcome.result())
                elif isinstance(fault, StorageError | DeviceError):
                    raise fault
                elif isinstance(fault, MixerGANError):
                    progress.fail(item, str(fault))
                elif alone:
                    log.error("A picture of job %s failed", job.id, exc_info=fault)
                    progress.fail(item, repr(fault))
                else:
                    raise fault
                if self._runner.stopping.is_set():
                    break
                if (alone or progress.is_due) and not progress.save():
                    return
        progress.save()
        self._check_stopping()
