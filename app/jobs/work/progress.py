"""A pack's pending pictures, and the saving of what becomes of them."""

import time
import uuid
import zlib
from typing import Any

import sqlalchemy as sa

from mixergan.translator import Translation

from ..store import JobStore
from ..store.records import Row, lock_job
from ..store.storage import PACK_BYTES
from ..store.tables import ACTIVE, PENDING, items, jobs, packs

SAVE_SECONDS = 1  # how stale a job's counts can be, and how much work a crash can lose
NO_OUTCOME = dict.fromkeys(
    ["error", "output", "output_start", "output_size", "output_checksum", "format", "subject_area"]
)


class Progress:
    def __init__(self, store: JobStore, pack: str) -> None:
        self.pending: list[Row] = []  # none, if the job has ended or gone
        query = sa.select(jobs, packs.c.first, packs.c.last).join(packs).where(packs.c.key == pack)
        if rows := store.records.select(query.where(jobs.c.status.in_(ACTIVE))):
            self._store, self.job = store, rows[0]
            span = items.c.position.between(self.job.first, self.job.last)
            self._pending_items = items.select().where(items.c.job == self.job.id, span, PENDING)
            self.pending = store.records.select(self._pending_items.order_by(items.c.position))
            self._start_results()

    def _start_results(self) -> None:
        self._key = f"{self.job.id}/results/{uuid.uuid4().hex}"
        self._outcomes: dict[int, dict[str, Any]] = {}
        self._content, self._since = bytearray(), time.monotonic()

    def succeed(self, item: Row, result: Translation) -> None:
        self._outcomes[item.position] = NO_OUTCOME | {
            "output": self._key,
            "output_start": len(self._content),
            "output_size": len(result.data),
            "output_checksum": zlib.crc32(result.data),
            "format": result.format if result.converted else self.job.options.get("format"),
            "subject_area": result.subject_area,
        }
        self._content += result.data

    def fail(self, item: Row, cause: str) -> None:
        self._outcomes[item.position] = NO_OUTCOME | {"error": cause.replace("\0", "")}

    def count_try(self, item: Row) -> None:
        with self._store.database.begin() as connection:
            row = items.update().filter_by(job=self.job.id, position=item.position)
            connection.execute(row.values(tries=items.c.tries + 1))

    @property
    def is_due(self) -> bool:
        return len(self._content) >= PACK_BYTES or time.monotonic() > self._since + SAVE_SECONDS

    def save(self) -> bool:
        """Stores the results and then their rows. Returns whether the job is still active."""
        if self._content:
            self._store.storage.put(self._key, bytes(self._content))
        with self._store.database.begin() as connection:
            if not (job := lock_job(connection, self.job.id)):
                self._store.queue.add_cleanup(connection, self.job.id)  # for what was just stored
            if not job or job.status not in ACTIVE:
                return False
            # Each picture counts once, even if two workers did it.
            left = {item.position for item in connection.execute(self._pending_items)}
            new = [outcome | {"at": at} for at, outcome in self._outcomes.items() if at in left]
            if new:
                row = items.update().filter_by(job=job.id, position=sa.bindparam("at"))
                connection.execute(row, new)
            failed = sum(outcome["error"] is not None for outcome in new)
            counts = {"succeeded": job.succeeded + len(new) - failed, "failed": job.failed + failed}
            empty = sum(outcome["subject_area"] == 0 for outcome in new)
            counts["without_subject"] = job.without_subject + empty
            self._store.records.update(connection, job, status="running", error=None, **counts)
        self._start_results()
        return True
