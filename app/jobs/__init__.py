"""Durable batch jobs. A server that has none never pays for importing their libraries."""

import logging
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from mixergan.errors import StorageError
from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Settings
from mixergan.translator import Translator

if TYPE_CHECKING:
    from .store import JobStore
    from .worker import Worker

log = logging.getLogger(__name__)

FOLDER = "jobs"  # in MIXERGAN_HOME
RETRY_SECONDS = 10


class JobHost:
    """A process's store of jobs and, unless `run_jobs` is off, its worker."""

    def __init__(
        self, settings: Settings, scheduler: Scheduler, pool: ModelPool[Translator]
    ) -> None:
        self._settings, self._scheduler, self._pool = settings, scheduler, pool
        self.folder = settings.home / FOLDER
        self._store: JobStore | None = None
        self._worker: Worker | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()

    def open(self) -> "JobStore":
        from .store import JobStore

        with self._lock:
            if not self._store:
                store = JobStore(self._settings, self.folder)
                store.storage.check()
                if self._settings.run_jobs and not self._closed.is_set():
                    from .worker import Worker

                    self._worker = Worker(store, self._settings, self._scheduler, self._pool)
                self._store = store
            return self._store

    def resume(self) -> None:
        """Goes on with stored jobs. A database or bucket that was named has to answer now."""
        if self._settings.database_url or self._settings.storage_url:
            self.open()
        elif self.folder.exists():
            threading.Thread(target=self._open_or_log, name="jobs", daemon=True).start()

    def _open_or_log(self) -> None:
        while not (self._store or self._closed.is_set()):
            try:
                self.open()
            except StorageError as error:
                log.error("Jobs cannot go on yet. %s", error)
                self._closed.wait(RETRY_SECONDS)

    def census(self) -> list[tuple[str, str, int, dict[str, int]]]:
        with suppress(StorageError):  # the other metrics matter most when this fails
            if self._store or self.folder.exists():
                return self.open().records.census()
        return []

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._worker:
                self._worker.close()
