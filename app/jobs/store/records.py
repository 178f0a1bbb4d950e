"""What the API reads from, and changes in, the jobs' database."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from mixergan.errors import JobNotFound, OptionError

from ..info import Failure, JobInfo, JobSummary, Totals
from ..webhooks import event_of
from .database import Database
from .models import StoredModels
from .tables import ACTIVE, FAILED, WITHOUT_SUBJECT, items, jobs, packs, receipts, versions

Row = sa.Row[*tuple[Any, ...]]

PAGE = 1000


class Receipt(NamedTuple):
    """Recognises an upload that is sent a second time."""

    key: str  # a hash of its Idempotency-Key
    digest: str  # a hash of its content


def not_found(job: str) -> JobNotFound:
    return JobNotFound(f"There is no job {job!r}. GET /jobs lists yours.")


def lock_job(connection: sa.Connection, job: str) -> Row | None:
    """SQLite has no SELECT FOR UPDATE, and an update that changes nothing works everywhere."""
    statement = jobs.update().where(jobs.c.id == job).values(id=jobs.c.id).returning(jobs)
    return connection.execute(statement).first()


def lock_models(connection: sa.Connection) -> None:
    """Keeps a revision from being deleted with its last job just as a new job is using it."""
    connection.execute(versions.update().values(version=versions.c.version))


class Records:
    def __init__(self, database: Database, models: StoredModels) -> None:
        self._begin, self._queue, self._models = database.begin, database.queue, models

    def select(self, query: sa.Executable) -> list[Row]:
        with self._begin() as connection:
            return list(connection.execute(query))

    def summary(self, job: str, owner: str) -> JobSummary:
        """Another owner's job is not found. Every route that names a job makes this check first."""
        query = jobs.select().where(jobs.c.id == job, jobs.c.owner == owner)
        if not (rows := job.isalnum() and self.select(query)):
            raise not_found(job)
        return JobSummary(**rows[0]._asdict())

    def info(self, job: str, owner: str, offset: int = 0, limit: int = 100) -> JobInfo:
        summary = self.summary(job, owner)
        page = items.select().where(items.c.job == job).order_by(items.c.position)
        failed = self.select(page.where(FAILED).offset(offset).limit(limit))
        failures = [Failure(name=item.name, cause=item.error) for item in failed]
        empty = self.select(page.where(WITHOUT_SUBJECT).offset(offset).limit(limit))
        return JobInfo(**dict(summary), failures=failures, no_subject=[item.name for item in empty])

    def page(self, owner: str, offset: int, limit: int) -> list[JobSummary]:
        query = jobs.select().where(jobs.c.owner == owner).order_by(jobs.c.created.desc())
        return [JobSummary(**r._asdict()) for r in self.select(query.offset(offset).limit(limit))]

    def totals(self) -> list[Totals]:
        sums = (sa.func.sum(jobs.c[name]) for name in ("total", "succeeded", "failed"))
        query = sa.select(jobs.c.model, jobs.c.status, sa.func.count(), *sums)
        rows = self.select(query.group_by(jobs.c.model, jobs.c.status))
        return [
            Totals(model, status, count, {"succeeded": good, "failed": bad, "left": n - good - bad})
            for model, status, count, n, good, bad in rows
        ]

    def results(self, job: str) -> Iterator[Row]:
        """The pictures that succeeded. Raises if the job is deleted before the last is given."""
        query = items.select().where(items.c.job == job, items.c.output.is_not(None))
        query, position = query.order_by(items.c.position).limit(PAGE), -1
        while rows := self.select(query.where(items.c.position > position)):
            yield from rows
            position = rows[-1].position
        if not self.select(jobs.select().where(jobs.c.id == job)):
            raise not_found(job)

    def job_of(self, receipt: Receipt | None) -> str | None:
        """The id of the job that has already accepted this upload, if there is one."""
        if not receipt or not (rows := self.select(receipts.select().filter_by(key=receipt.key))):
            return None
        if rows[0].digest != receipt.digest:
            raise OptionError(
                "This Idempotency-Key was used with other files or options. Use a new one."
            )
        return rows[0].job

    def is_in_use(self, prefix: str) -> bool:
        """`prefix` is a job's id, or the folder of one of its later uploads."""
        job, _, upload = prefix.partition("/")
        accepted = packs.select().where(packs.c.job == job, packs.c.key.startswith(prefix))
        return bool(self.select(accepted.limit(1) if upload else jobs.select().filter_by(id=job)))

    def update(self, connection: sa.Connection, job: Row, **changes: Any) -> None:
        """Changes a locked job, and completes it if it is closed and has nothing left to do."""
        new = job._asdict() | changes
        if (
            not (new["open"] or new["finished"])
            and new["succeeded"] + new["failed"] == new["total"]
        ):
            changes |= {"status": "completed", "finished": time.time(), "error": None}
        connection.execute(jobs.update().where(jobs.c.id == job.id).values(changes))
        if job.webhook and "finished" in changes:
            event = event_of(JobSummary(**new | changes))
            self._queue.add_webhook(connection, job.id, job.webhook, event)

    def change_owners(self, new_owners: dict[str, str]) -> None:
        owned = sa.select(jobs.c.owner).where(jobs.c.owner.in_(new_owners)).distinct()
        for (old,) in self.select(owned):
            with self._begin() as connection:
                connection.execute(jobs.update().filter_by(owner=old).values(owner=new_owners[old]))

    def change(self, job: str, **changes: Any) -> None:
        """Changes a job, unless it has ended."""
        with self._begin() as connection:
            if (row := lock_job(connection, job)) and row.status in ACTIVE:
                self.update(connection, row, **changes)

    def end(self, job: str, status: str, error: str | None = None) -> None:
        """Stops a job that is under way. What is done stays."""
        self.change(job, status=status, error=error, finished=time.time(), open=False)
        self._queue.cancel(job)

    def delete(self, job: str) -> None:
        with self._begin() as connection:
            statement = jobs.delete().where(jobs.c.id == job).returning(jobs.c.revision)
            if revision := connection.scalar(statement):
                self._queue.add_cleanup(connection, job)  # in case this process dies next
                lock_models(connection)
                if not connection.scalar(sa.select(sa.exists().where(jobs.c.revision == revision))):
                    self._models.delete(revision)
