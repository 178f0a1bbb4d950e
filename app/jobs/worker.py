"""Runs chunks as DBOS workflows, and keeps DBOS's queue in step with the jobs' tables."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, SetEnqueueOptions, SetWorkflowID
from filelock import FileLock

from mixergan.errors import StorageError
from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Settings
from mixergan.translator import Translator

from .faults import storage_errors
from .heartbeat import Heartbeat
from .runner import CHUNKS_AT_ONCE, Runner
from .store import JobStore
from .tables import chunks, jobs, litter

log = logging.getLogger(__name__)

# DBOS runs a workflow only under the version that queued it, and by default that is a hash of the
# code. These names, and the workflow's one argument, are part of the stored format.
APPLICATION, VERSION, QUEUE, WORKFLOW = "mixergan", "1", "chunks", "translate_chunk"

ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
POLL_SECONDS = 0.1
TICK_SECONDS = 1
IDLE_SECONDS = 5
AT_ONCE = 200


def workflow_ids(**filters: Any) -> dict[str, str | None]:
    """Each matching workflow, with the worker that has it."""
    found = DBOS.list_workflows(name=WORKFLOW, load_input=False, load_output=False, **filters)
    return {workflow.workflow_id: workflow.executor_id for workflow in found}


def attempt(duty: Callable[[], None]) -> None:
    try:
        duty()
    except Exception as error:  # the database or the bucket may be back next time
        log.warning("The jobs' upkeep failed. %s", error)


class Worker:
    """Every worker does all of the upkeep too. Each part of it is safe to do twice."""

    def __init__(
        self, store: JobStore, settings: Settings, scheduler: Scheduler, pool: ModelPool[Translator]
    ) -> None:
        self._store, self._begin, self._settings = store, store.database.begin, settings
        self._runner = runner = Runner(store, settings, scheduler, pool)
        self._heartbeat = Heartbeat(store.database, uuid.uuid4().hex, settings.worker_timeout)
        self._heartbeat.beat()
        self._idle_since: dict[str, float] = {}
        try:
            with storage_errors("database", Exception), FileLock(store.folder / "lock"):
                self._launch(runner)
        except StorageError:
            DBOS.destroy(destroy_registry=True)
            raise
        self._threads = [
            self._repeat(self._heartbeat.beat, settings.worker_timeout / 5, runner.stopping),
            self._repeat(self._keep_up, TICK_SECONDS, store.news),
        ]

    def _launch(self, runner: Runner) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self._heartbeat.worker,
                "system_database_url": self._store.database.queue_url.render_as_string(False),
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=WORKFLOW)
        def translate_chunk(pack: str) -> None:
            runner.run(pack)  # it keeps its own progress, picture by picture, so it has no steps

        self._workflow = translate_chunk
        DBOS.launch()
        self._queue = DBOS.register_queue(
            QUEUE, worker_concurrency=CHUNKS_AT_ONCE, polling_interval_sec=POLL_SECONDS
        )

    def close(self) -> None:
        """Saves what is done, and leaves the rest to any other worker at once."""
        self._runner.stopping.set()
        self._store.news.set()
        for thread in self._threads:
            thread.join()
        self._runner.wait()
        DBOS.destroy(destroy_registry=True)
        self._heartbeat.resign()

    def _repeat(
        self, duty: Callable[[], None], seconds: float, alarm: threading.Event
    ) -> threading.Thread:
        def loop() -> None:
            while not self._runner.stopping.is_set():
                attempt(duty)
                alarm.wait(seconds)

        thread = threading.Thread(target=loop, name="upkeep", daemon=True)
        thread.start()
        return thread

    def _keep_up(self) -> None:
        self._store.news.clear()
        for duty in (self._recycle, self._enqueue, self._take_over, self._sweep, self._expire):
            attempt(duty)

    def _enqueue(self) -> None:
        """Chunks are committed with their job and queued after, so that a crash loses none."""
        with self._begin() as connection:
            query = chunks.select().where(~chunks.c.queued).order_by(chunks.c.first)
            rows = connection.execute(query.limit(AT_ONCE)).all()
        for chunk in rows:
            # Early chunks go first, so a small job is not kept waiting by a large one. One that
            # keeps coming back falls behind.
            turn = SetEnqueueOptions(priority=1 + chunk.first + 1000 * min(chunk.round, 10**6))
            with SetWorkflowID(f"{chunk.pack}#{chunk.round}"), turn:
                self._queue.enqueue(self._workflow, chunk.pack)
        self._change([(chunk.pack, chunk.round) for chunk in rows], queued=True)
        if len(rows) == AT_ONCE:
            self._store.news.set()

    def _recycle(self) -> None:
        """Forgets workflows that have ended. A chunk that one left unfinished gets another."""
        if ended := list(workflow_ids(status=ENDED, limit=AT_ONCE)):
            rounds = [(pack, int(n)) for pack, _, n in (name.partition("#") for name in ended)]
            self._change(rounds, queued=False, round=chunks.c.round + 1)
            DBOS.delete_workflows(ended)

    def _change(self, rounds: list[tuple[str, int]], **values: object) -> None:
        if rounds:
            with self._begin() as connection:
                which = chunks.c.pack.in_([pack for pack, _ in rounds])
                same = sa.tuple_(chunks.c.pack, chunks.c.round).in_(rounds)
                connection.execute(chunks.update().where(which, same).values(values))

    def _take_over(self) -> None:
        """DBOS would keep a dead worker's workflows for its return."""
        running = workflow_ids(status="PENDING")  # first: a worker beats before it takes any
        alive = self._heartbeat.living()
        # So would it one of ours whose end it could not write down, as on a full disk.
        ours = {name for name, worker in running.items() if worker == self._heartbeat.worker}
        idle = {name for name in ours if name.partition("#")[0] not in self._runner.in_hand}
        now = time.monotonic()
        self._idle_since = {name: self._idle_since.get(name, now) for name in idle}
        orphans = [name for name, worker in running.items() if worker not in alive]
        orphans += [n for n, since in self._idle_since.items() if now - since > IDLE_SECONDS]
        if orphans:
            log.warning("Queueing again %d chunk(s) whose worker has gone.", len(orphans))
            DBOS.resume_workflows(orphans, queue_name=QUEUE)

    def _sweep(self) -> None:
        with self._begin() as connection:
            rows = connection.execute(litter.select().where(litter.c.due <= time.time())).all()
        for row in rows:
            with self._begin() as connection:  # if it cannot be cleared, it is not in the way
                later = litter.update().values(due=time.time() + 600)
                connection.execute(later.where(litter.c.id == row.id))
            waiting = {"workflow_id_prefix": row.workflows, "status": "ENQUEUED", "limit": 1000}
            while row.workflows and (names := list(workflow_ids(**waiting))):
                DBOS.delete_workflows(names)
            if row.files:
                self._store.storage.delete(row.files)
            with self._begin() as connection:
                connection.execute(litter.delete().where(litter.c.id == row.id))

    def _expire(self) -> None:
        if days := self._settings.job_retention_days:
            old = sa.select(jobs.c.id).where(jobs.c.finished < time.time() - days * 24 * 3600)
            with self._begin() as connection:
                expired = connection.scalars(old.limit(AT_ONCE)).all()
            for job in expired:
                self._store.delete(job)
