"""Durable batch jobs: `intake` takes them, `store` keeps them and `work` translates them."""

import logging
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from mixergan.errors import StorageError
from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Settings
from mixergan.translator import Translator

from .info import Totals

if TYPE_CHECKING:  # imported late, so that a server with no jobs never loads their libraries
    from .store import JobStore
    from .work.worker import Worker

log = logging.getLogger(__name__)

POLL_SECONDS, RETRY_SECONDS = 0.25, 10


class JobHost:
    """A process's store of jobs and, unless `run_jobs` is off, its worker."""

    def __init__(
        self, settings: Settings, scheduler: Scheduler, pool: ModelPool[Translator]
    ) -> None:
        self._settings, self._folder = settings, settings.home / "jobs"
        self._store: JobStore | None = None
        self._worker: Worker | None = None
        self._opening, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._work, args=(scheduler, pool), daemon=True)

    def has_store(self) -> bool:
        """Whether any process has opened the store, which the first job does."""
        return self._folder.exists()

    def open(self) -> "JobStore":
        with self._opening:
            from .store import JobStore

            self._store = self._store or JobStore(self._settings, self._folder)
            return self._store

    def start(self) -> None:
        """Raises if the settings name a database or bucket that cannot be used."""
        if self._settings.database_url or self._settings.storage_url:
            self.open()
        elif self._settings.named_keys and self.has_store():
            with suppress(StorageError):
                self.open()  # moves each key's jobs to its name, while the key is still set
        if self._settings.run_jobs:
            self._thread.start()

    def is_alive(self) -> bool:
        """Whether the worker is running or, after an outage, will be."""
        return self._thread.is_alive()

    def is_working(self) -> bool:
        return bool(self._worker and self._worker.is_working())

    def close(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def totals(self) -> list[Totals]:
        with suppress(StorageError):  # the other metrics matter most when this fails
            if self.has_store():
                return self.open().records.totals()
        return []

    def _work(self, scheduler: Scheduler, pool: ModelPool[Translator]) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            if self.has_store():
                try:
                    store = self.open()
                    from .work.worker import Worker

                    self._worker = Worker(store, scheduler, pool, self._stopping)
                    self._worker.run()
                except StorageError as error:
                    log.error("Jobs cannot go on yet. %s", error)
                    self._stopping.wait(RETRY_SECONDS)
