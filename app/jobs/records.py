"""What the API reads from, and changes in, the jobs' database."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from mixergan.errors import JobConflict, JobNotFound, OptionError

from .changes import advance, drop, end, lock_job
from .database import Database
from .info import Failure, JobInfo, JobSummary
from .limits import JobLimits
from .packs import Pack
from .tables import FAILED, chunks, items, jobs, litter, receipts

PAGE = 1000


class Receipt(NamedTuple):
    key: str
    digest: str


def not_found(job: str) -> JobNotFound:
    return JobNotFound(f"There is no job {job!r}. GET /jobs lists yours.")


class Records:
    def __init__(self, database: Database) -> None:
        self._begin = database.begin

    def summary(self, job: str, owner: str) -> JobSummary:
        """Every call that names a job asks this first: another key's job does not exist."""
        query = jobs.select().where(jobs.c.id == job, jobs.c.owner == owner)
        with self._begin() as connection:
            if not job.isalnum() or not (row := connection.execute(query).first()):
                raise not_found(job)
        return JobSummary(**row._asdict())

    def info(self, job: str, owner: str, offset: int = 0, limit: int = 100) -> JobInfo:
        summary = self.summary(job, owner)
        query = sa.select(items.c.name, items.c.error).where(items.c.job == job, FAILED)
        with self._begin() as connection:
            rows = connection.execute(query.order_by(items.c.position).offset(offset).limit(limit))
            return JobInfo(**dict(summary), failures=[Failure(name=n, cause=c) for n, c in rows])

    def page(self, owner: str, offset: int, limit: int) -> list[JobSummary]:
        query = jobs.select().where(jobs.c.owner == owner).order_by(jobs.c.created.desc())
        with self._begin() as connection:
            rows = connection.execute(query.offset(offset).limit(limit))
            return [JobSummary(**row._asdict()) for row in rows]

    def census(self) -> list[tuple[str, str, int, dict[str, int]]]:
        sums = (sa.func.sum(jobs.c[name]) for name in ("total", "succeeded", "failed"))
        query = sa.select(jobs.c.model, jobs.c.status, sa.func.count(), *sums)
        with self._begin() as connection:
            rows = connection.execute(query.group_by(jobs.c.model, jobs.c.status)).all()
        return [
            (model, status, count, {"succeeded": good, "failed": bad, "left": total - good - bad})
            for model, status, count, total, good, bad in rows
        ]

    def outputs(self, job: str) -> Iterator[sa.Row[Any]]:
        query = items.select().where(items.c.job == job, items.c.output.is_not(None))
        position = -1
        while True:
            with self._begin() as connection:
                page = query.where(items.c.position > position).order_by(items.c.position)
                rows = connection.execute(page.limit(PAGE)).all()
            if not rows:
                return
            yield from rows
            position = rows[-1].position

    def redeem(self, receipt: Receipt | None) -> str | None:
        """The job that this very upload has already gone into, if it has."""
        if receipt is None:
            return None
        with self._begin() as connection:
            row = connection.execute(receipts.select().where(receipts.c.key == receipt.key)).first()
        if row and row.digest != receipt.digest:
            raise OptionError(
                "This Idempotency-Key was used with other files or options. Use a new one."
            )
        return row.job if row else None

    def expect(self, prefix: str, seconds: float) -> str:
        """Notes files that are about to be written, so that they go if `accept` never follows."""
        with self._begin() as connection:
            return drop(connection, after=seconds, files=prefix)

    def accept(
        self,
        job: str,
        packs: list[Pack],
        *,
        new: dict[str, Any] | None,
        receipt: Receipt | None,
        expected: str,
        limits: JobLimits,
    ) -> None:
        with self._begin() as connection:
            if new:
                connection.execute(jobs.insert().values(id=job, created=time.time(), **new))
            if not (row := lock_job(connection, job)):
                raise not_found(job)
            if receipt:
                connection.execute(receipts.insert().values(job=job, **receipt._asdict()))
            check_open(row.open or bool(new))
            total, failed = row.total, row.failed
            for pack in packs:
                entries = [e._asdict() | {"position": n} for n, e in enumerate(pack.entries, total)]
                connection.execute(items.insert().values(job=job), entries)
                bad = sum(entry.error is not None for entry in pack.entries)
                if bad < len(entries):
                    span = {"first": total, "last": total + len(entries) - 1}
                    connection.execute(chunks.insert(), {"job": job, "pack": pack.key, **span})
                total, failed = total + len(entries), failed + bad
            limits.check_files(total)
            advance(connection, row, total=total, failed=failed)
            connection.execute(litter.delete().where(litter.c.id == expected))

    def close(self, job: str) -> None:
        with self._begin() as connection:
            if (row := lock_job(connection, job)) and row.open:
                advance(connection, row, open=False)

    def cancel(self, job: str) -> None:
        with self._begin() as connection:
            end(connection, job, "cancelled")

    def delete(self, job: str) -> None:
        with self._begin() as connection:
            connection.execute(jobs.delete().where(jobs.c.id == job))
            drop(connection, workflows=job, files=job)


def check_open(is_open: bool) -> None:
    if not is_open:
        raise JobConflict("The job is closed. Only one made with open=true takes more files.")
