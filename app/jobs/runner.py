"""Translates one chunk of a job."""

import logging
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from mixergan.errors import (
    ImageError,
    JobFailed,
    MixerGANError,
    StorageError,
)
from mixergan.options import Options
from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler, in_order
from mixergan.settings import Settings
from mixergan.translator import Translation, Translator
from mixergan.zoo.bundle import MANIFEST, MODEL, Bundle

from .outcomes import MOST_TRIES, Outcomes, Unexplained
from .progress import Progress
from .store import JobStore, model_key

log = logging.getLogger(__name__)

CHUNKS_AT_ONCE = 4  # each of which can keep every core busy
RETRY_SECONDS = 3


class Runner:
    def __init__(
        self, store: JobStore, settings: Settings, scheduler: Scheduler, pool: ModelPool[Translator]
    ) -> None:
        self._store, self._settings, self._scheduler, self._pool = store, settings, scheduler, pool
        self.stopping = threading.Event()
        self.in_hand: set[str] = set()
        self._places, self._door = threading.Semaphore(CHUNKS_AT_ONCE), threading.Lock()

    def run(self, pack: str) -> None:
        """Whatever it leaves undone is queued again."""
        self.in_hand.add(pack)
        try:
            if (
                self.stopping.is_set()
                or not (progress := Progress(self._store.database, pack)).pending
            ):
                return
            with self._place(alone=progress.crashed):
                smooth = self._attend(pack, progress)
            if not smooth:
                self.stopping.wait(RETRY_SECONDS)
        finally:
            self.in_hand.discard(pack)

    def _attend(self, pack: str, progress: Progress) -> bool:
        hold_up = None
        try:
            if not self.stopping.is_set():
                self._translate(pack, progress)
        except JobFailed as error:
            progress.fail(str(error))
        except Unexplained:
            log.exception("A picture of job %s failed", progress.job.id)
            return False  # with no `leave`, this counts as a crash
        except Exception as error:  # another worker, or this one later, may well succeed
            hold_up = f"Trying again. {error}"
            expected = isinstance(error, MixerGANError)
            log.warning("Job %s is held up. %s", progress.job.id, error, exc_info=not expected)
        while True:
            with suppress(StorageError):
                progress.leave(hold_up)
                return hold_up is None
            if self.stopping.wait(RETRY_SECONDS):
                return False

    def wait(self) -> None:
        """Returns when the chunks under way have ended."""
        with self._place(alone=True):
            pass

    @contextmanager
    def _place(self, *, alone: bool) -> Iterator[None]:
        """After a crash, pictures go one at a time with no others, so that blame falls on one."""
        count = CHUNKS_AT_ONCE if alone else 1
        with self._door:
            for _ in range(count):
                self._places.acquire()
        try:
            yield
        finally:
            self._places.release(count)

    def _translate(self, pack: str, progress: Progress) -> None:
        options = Options(**progress.job.options)
        results = Outcomes(self._store, progress, options)
        if progress.job.status == "queued" and not results.save():
            return
        stored = partial(self._stored_bundle, progress.job)
        translator = self._pool.get_revision(progress.job.revision, stored).result()
        content = self._store.storage.get(pack)

        def start(item: Any) -> Future[Translation]:
            if item.tries >= MOST_TRIES:
                raise ImageError(
                    f"A worker crashed on this picture {item.tries + 1} times, so it was given up."
                )
            data = content[item.start : item.start + item.size]
            return translator.submit(self._scheduler, data, options, background=True)

        def announced() -> Iterator[Any]:
            for item in progress.pending:
                if progress.crashed:
                    progress.attempt(item.position)
                yield item

        window = 1 if progress.crashed else self._scheduler.width + 1
        with closing(in_order(announced(), start, window)) as outcomes:
            for item, outcome in outcomes:
                results.add(item, outcome)
                if self.stopping.is_set():
                    break
                if (progress.crashed or results.due) and not results.save():
                    return
        results.save()

    @contextmanager
    def _stored_bundle(self, job: Any) -> Iterator[Bundle]:
        with tempfile.TemporaryDirectory(dir=self._store.folder) as name:
            (Path(name) / MANIFEST).write_text(job.manifest, "utf-8")
            (Path(name) / MODEL).write_bytes(self._store.storage.get(model_key(job.id)))
            bundle = Bundle.open(Path(name), job.model)
            if not bundle.is_intact():
                raise JobFailed("The job's copy of its model does not match its sha256.")
            yield bundle
