"""Runs the queue's workflows on DBOS, and does what DBOS leaves to us."""

import logging
import sys
import threading
import time
from collections.abc import Callable

from dbos import DBOS, DBOSPortableJSONSerializer, StepOptions
from dbos import error as dbos_errors

from mixergan.runtime.pool import ModelPool
from mixergan.runtime.scheduler import Scheduler
from mixergan.translator import Translator

from ..errors import storage_errors
from ..store import JobStore
from ..store.queue import (
    APPLICATION,
    CALL_WEBHOOK,
    DELETE_UNUSED,
    QUEUE,
    TRANSLATE_PACK,
    VERSION,
    WEBHOOK_DELAYS,
    WEBHOOK_QUEUE,
)
from ..store.tables import jobs
from ..webhooks import deliver
from .heartbeat import Heartbeat
from .progress import Progress
from .runner import PACKS_AT_ONCE, PackRun, Runner
from .time_limit import TimeLimitedScheduler

log = logging.getLogger(__name__)

MOST_RECOVERIES = 50  # of one pack, for crashes that no single picture explains
RETRIES = StepOptions(retries_allowed=True, max_attempts=sys.maxsize, max_interval_seconds=5)
ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
POLL_SECONDS, UPKEEP_SECONDS = 0.1, 1
UPKEEP_BATCH = 500
WEBHOOKS_AT_ONCE = 16


def is_worth_logging(record: logging.LogRecord) -> bool:
    """DBOS reports it as an error when a workflow that is running is cancelled."""
    kinds = dbos_errors.DBOSAwaitedWorkflowCancelledError, dbos_errors.DBOSNonExistentWorkflowError
    return not (record.exc_info and isinstance(record.exc_info[1], kinds))


logging.getLogger("dbos").addFilter(is_worth_logging)
logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it would bypass our log format


class Worker:
    """Every worker does all of the upkeep too. Each part of it is safe to do twice."""

    def __init__(
        self,
        store: JobStore,
        scheduler: Scheduler,
        pool: ModelPool[Translator],
        stopping: threading.Event,
    ) -> None:
        self._store, self._queue = store, store.queue
        self._runner = Runner(store, TimeLimitedScheduler(scheduler), pool, stopping)
        self._heartbeat = Heartbeat(store.database, store.settings.worker_timeout)
        self._is_launched = False

    def is_working(self) -> bool:
        return self._is_launched and self._heartbeat.is_recent()

    def run(self) -> None:
        """Works until it is told to stop. Then it saves, and hands the rest to any other worker."""
        self._heartbeat.beat()
        try:
            self._launch()
            beating = self._store.settings.worker_timeout / 5, self._heartbeat.beat
            threading.Thread(target=self._repeat, args=beating, daemon=True).start()
            self._is_launched = True
            log.info("Working on jobs.")
            self._repeat(UPKEEP_SECONDS, self._recover, self._clear_ended, self._expire)
            with self._runner.slot(alone=True):  # waits for the packs under way to be saved
                pass
        finally:
            DBOS.destroy(destroy_registry=True)
        with storage_errors("database", Exception):  # unlike recovery, this counts as no crash
            unfinished = self._queue.find(status="PENDING", executor_id=self._heartbeat.worker)
            self._queue.client.resume_workflows([workflow.workflow_id for workflow in unfinished])

    @storage_errors("database", Exception)
    def _launch(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self._heartbeat.worker,
                "system_database_engine": self._store.database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "ERROR",
            }
        )

        @DBOS.workflow(name=TRANSLATE_PACK, max_recovery_attempts=MOST_RECOVERIES)
        def translate_pack(pack: str) -> None:
            run = PackRun(self._runner, pack)
            DBOS.run_step({**RETRIES, "should_retry": run.should_retry}, run.attempt)

        @DBOS.workflow(name=DELETE_UNUSED)
        def delete_unused(prefix: str) -> None:
            DBOS.run_step({**RETRIES, "max_attempts": 10}, self._store.delete_unused, prefix)

        @DBOS.workflow(name=CALL_WEBHOOK)
        def call_webhook(job: str, address: str, event: str, attempt: int) -> None:
            DBOS.run_step(RETRIES, self._call_webhook, job, address, event, attempt)

        self._queue.client.register_queue(WEBHOOK_QUEUE, worker_concurrency=WEBHOOKS_AT_ONCE)
        self._queue.client.register_queue(
            QUEUE, worker_concurrency=PACKS_AT_ONCE, polling_interval_sec=POLL_SECONDS
        )
        DBOS.launch()

    def _call_webhook(self, job: str, address: str, event: str, attempt: int) -> None:
        if not (cause := deliver(self._store.settings, address, f"msg_{job}", event)):
            return
        if attempt + 1 >= len(WEBHOOK_DELAYS):
            return log.error("The webhook of job %s was given up. %s", job, cause)
        log.warning("The webhook of job %s will be tried again. %s", job, cause)
        with self._store.database.begin() as connection:
            self._queue.add_webhook(connection, job, address, event, attempt + 1)

    def _repeat(self, seconds: float, *duties: Callable[[], None]) -> None:
        while not self._runner.stopping.is_set():
            for duty in duties:
                try:
                    duty()
                except Exception as error:  # the database or the bucket may be back next time
                    log.warning("The jobs' upkeep failed. %s", error)
            self._runner.stopping.wait(seconds)

    def _recover(self) -> None:
        """DBOS recovers a dead worker's workflows, but has to be told who is dead."""
        # In this order, since a worker beats before it takes any work.
        busy = {workflow.executor_id or "" for workflow in self._queue.find(status="PENDING")}
        if dead := busy - self._heartbeat.live_workers():
            log.warning("Taking over from %d worker(s) that went silent.", len(dead))
            DBOS.recover_workflows(list(dead))

    def _clear_ended(self) -> None:
        """Forgets workflows that have ended. If DBOS gave one up, its pictures get the cause."""
        ended = self._queue.find(status=ENDED, limit=UPKEEP_BATCH)
        for workflow in (w for w in ended if w.status not in ("SUCCESS", "CANCELLED")):
            if (progress := Progress(self._store, workflow.workflow_id)).pending:
                cause = workflow.error or "Workers kept crashing on this part of the job."
                for item in progress.pending:
                    progress.fail(item, str(cause))
                progress.save()
        if ended:
            self._queue.client.delete_workflows([workflow.workflow_id for workflow in ended])

    def _expire(self) -> None:
        if days := self._store.settings.job_retention_days:
            old = jobs.select().where(jobs.c.finished < time.time() - days * 24 * 3600)
            for job in self._store.records.select(old.limit(UPKEEP_BATCH)):
                self._store.delete(job.id)
