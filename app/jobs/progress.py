"""What a worker reads from, and changes in, the jobs' database while it runs one chunk."""

from typing import Any

import sqlalchemy as sa

from .changes import advance, drop, end, lock_job
from .database import Database
from .tables import ACTIVE, PENDING, chunks, items, jobs


class Progress:
    """One run of a chunk. A run that is never `leave`n is how the next one knows of a crash."""

    def __init__(self, database: Database, pack: str) -> None:
        self._begin, self._chunk = database.begin, chunks.c.pack == pack
        self._trying: int | None = None
        self.pending: list[sa.Row[Any]] = []
        with self._begin() as connection:
            start = chunks.update().where(self._chunk).values(runs=chunks.c.runs + 1)
            if not (chunk := connection.execute(start.returning(chunks)).first()):
                return  # it is done, or its job was cancelled or deleted
            self.crashed = chunk.runs > 1
            self.job = connection.execute(jobs.select().where(jobs.c.id == chunk.job)).one()
            span = items.c.position.between(chunk.first, chunk.last)
            self._left = (items.c.job == chunk.job) & span & PENDING
            query = items.select().where(self._left).order_by(items.c.position)
            self.pending = list(connection.execute(query))

    def attempt(self, position: int) -> None:
        with self._begin() as connection:
            self._count_try(connection, position, 1)
        self._trying = position

    def record(self, outcomes: dict[int, dict[str, Any]]) -> bool:
        """Each picture counts once, even if two workers did it. Says whether to go on."""
        with self._begin() as connection:
            if not (job := lock_job(connection, self.job.id)):
                drop(connection, files=self.job.id)  # results were stored after it was deleted
                return False
            if job.status not in ACTIVE:
                return False
            left = set(connection.scalars(sa.select(items.c.position).where(self._left)))
            new = [outcome | {"at": at} for at, outcome in outcomes.items() if at in left]
            if new:
                here = (items.c.job == job.id) & (items.c.position == sa.bindparam("at"))
                connection.execute(items.update().where(here), new)
            failed = sum(outcome["error"] is not None for outcome in new)
            counts = {"succeeded": job.succeeded + len(new) - failed, "failed": job.failed + failed}
            advance(connection, job, status="running", error=None, **counts)
            if len(new) == len(left):
                connection.execute(chunks.delete().where(self._chunk))
        if len(new) == len(left):
            self.pending = []
        return True

    def fail(self, cause: str) -> None:
        with self._begin() as connection:
            end(connection, self.job.id, "failed", cause)

    def leave(self, hold_up: str | None = None) -> None:
        """Ends the run in good order, so that it counts against no picture."""
        if not self.pending:
            return
        with self._begin() as connection:
            active = (jobs.c.id == self.job.id) & jobs.c.status.in_(ACTIVE)
            connection.execute(jobs.update().where(active).values(error=hold_up))
            connection.execute(chunks.update().where(self._chunk).values(runs=chunks.c.runs - 1))
            if self._trying is not None:
                self._count_try(connection, self._trying, -1)

    def _count_try(self, connection: sa.Connection, position: int, change: int) -> None:
        here = self._left & (items.c.position == position)
        connection.execute(items.update().where(here).values(tries=items.c.tries + change))
