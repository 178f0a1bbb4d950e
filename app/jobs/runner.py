"""Translates one chunk of a job."""

import logging
import tempfile
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from app.jobs.intake import PACK_BYTES
from app.jobs.progress import Progress
from app.jobs.store import JobStore, model_key
from mixergan.errors import BundleError, DeviceError, ImageError, MixerGANError
from mixergan.imaging import open_source
from mixergan.options import Options
from mixergan.runtime.scheduler import Scheduler, in_order
from mixergan.settings import Settings
from mixergan.translator import Translation, Translator
from mixergan.zoo.bundle import MANIFEST, MODEL, Bundle
from mixergan.zoo.pool import ModelPool

log = logging.getLogger(__name__)

MOST_TRIES = 2  # alone, after the crash that cast suspicion on its chunk
MOST_MODELS = 4
SAVE_SECONDS = 1  # how stale a job's counts can be, and how much work a crash can lose
RETRY_SECONDS = 3


class Results:
    """Outcomes that are not yet saved."""

    def __init__(self, store: JobStore, progress: Progress, options: Options) -> None:
        self._store, self._progress, self._options = store, progress, options
        self._reset()

    def _reset(self) -> None:
        self._key = f"{self._progress.job.id}/results/{uuid.uuid4().hex}"
        self._outcomes: dict[int, dict[str, Any]] = {}
        self._content, self._since = bytearray(), time.monotonic()

    def add(self, position: int, outcome: Future[Translation]) -> None:
        row: dict[str, Any] = dict.fromkeys(["error", "output", "output_start", "output_size"])
        try:
            result = outcome.result()
        except (BundleError, DeviceError, CancelledError):
            raise  # these say nothing about the picture
        except Exception as error:
            if not isinstance(error, MixerGANError):
                log.exception("A picture of job %s failed", self._progress.job.id)
            cause = str(error) if isinstance(error, MixerGANError) else repr(error)
            row |= {"error": cause.replace("\0", ""), "format": None}
        else:
            row |= {"output": self._key, "output_start": len(self._content)}
            row["output_size"] = len(result.data)
            row["format"] = result.format if result.converted else self._options.format
            self._content += result.data
        self._outcomes[position] = row

    @property
    def due(self) -> bool:
        return len(self._content) >= PACK_BYTES or time.monotonic() > self._since + SAVE_SECONDS

    def save(self) -> bool:
        """The files first, then the rows that point to them. Says whether to go on."""
        if self._content:
            self._store.storage.put(self._key, bytes(self._content))
        going = self._progress.record(self._outcomes)
        self._reset()
        return going


class Runner:
    def __init__(
        self, store: JobStore, settings: Settings, scheduler: Scheduler, pool: ModelPool
    ) -> None:
        self._store, self._settings, self._scheduler, self._pool = store, settings, scheduler, pool
        self.stopping = threading.Event()
        self.width = settings.cores + 1  # how many chunks run at once
        self._places, self._door = threading.Semaphore(self.width), threading.Lock()
        self._models: OrderedDict[str, Translator] = OrderedDict()
        self._loading = threading.Lock()

    def run(self, pack: str) -> None:
        """Whatever it leaves undone is queued again."""
        if self.stopping.is_set() or not (progress := Progress(self._store.database, pack)).pending:
            return
        hold_up = None
        with self._place(alone=progress.crashed):
            try:
                if not self.stopping.is_set():
                    self._translate(pack, progress)
            except BundleError as error:
                progress.fail(str(error))
            except Exception as error:
                hold_up = f"Trying again. {error}"
                expected = isinstance(error, MixerGANError)
                log.warning("Job %s is held up. %s", progress.job.id, error, exc_info=not expected)
            progress.leave(hold_up)
        if hold_up:
            self.stopping.wait(RETRY_SECONDS)

    def wait(self) -> None:
        """Returns when the chunks under way have ended."""
        with self._place(alone=True):
            pass

    @contextmanager
    def _place(self, *, alone: bool) -> Iterator[None]:
        """After a crash, pictures go one at a time with no others, so that blame falls on one."""
        count = self.width if alone else 1
        with self._door:
            for _ in range(count):
                self._places.acquire()
        try:
            yield
        finally:
            self._places.release(count)

    def _translate(self, pack: str, progress: Progress) -> None:
        options = Options(**progress.job.options)
        results = Results(self._store, progress, options)
        if progress.job.status == "queued" and not results.save():
            return
        translator, content = self._translator(progress.job), self._store.storage.get(pack)

        def start(item: Any) -> Future[Translation]:
            if item.tries >= MOST_TRIES:
                raise ImageError(
                    f"A worker crashed on this picture {item.tries + 1} times, so it was given up."
                )
            source = open_source(content[item.start : item.start + item.size], translator.limits)
            work = partial(translator.run, source, options)
            return self._scheduler.submit(work, source.pixel_count, background=True)

        def announced() -> Iterator[Any]:
            for item in progress.pending:
                if progress.crashed:
                    progress.attempt(item.position)
                yield item

        window = 1 if progress.crashed else self._scheduler.width + 1
        with closing(in_order(announced(), start, window)) as outcomes:
            for item, outcome in outcomes:
                results.add(item.position, outcome)
                if self.stopping.is_set():
                    break
                if (progress.crashed or results.due) and not results.save():
                    return
        results.save()

    def _translator(self, job: Any) -> Translator:
        """The revision that the job started with, from its own copy unless it is being served."""
        if translator := self._pool.loaded(job.revision):
            return translator
        with self._loading:
            if job.revision not in self._models:
                with tempfile.TemporaryDirectory(dir=self._store.folder) as name:
                    (Path(name) / MANIFEST).write_text(job.manifest, "utf-8")
                    (Path(name) / MODEL).write_bytes(self._store.storage.get(model_key(job.id)))
                    bundle = Bundle.open(Path(name), job.model)
                    self._models[job.revision] = Translator(bundle, self._settings)
                if len(self._models) > MOST_MODELS:
                    self._models.popitem(last=False)
            return self._models[job.revision]
