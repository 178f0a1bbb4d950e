"""The changes of state that the API and the workers both make, each within a transaction."""

import time
import uuid
from typing import Any

import sqlalchemy as sa

from .tables import ACTIVE, chunks, jobs, litter


def lock_job(connection: sa.Connection, job: str) -> sa.Row[Any] | None:
    statement = jobs.update().where(jobs.c.id == job).values(id=jobs.c.id).returning(jobs)
    return connection.execute(statement).first()


def advance(connection: sa.Connection, job: sa.Row[Any], **changes: Any) -> None:
    """Changes a locked job, and completes it if it is closed and has nothing left to do."""
    new = job._asdict() | changes
    if not new["open"] and new["succeeded"] + new["failed"] == new["total"]:
        changes |= {"status": "completed", "finished": time.time(), "error": None}
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(changes))


def end(connection: sa.Connection, job: str, status: str, error: str | None = None) -> None:
    """Stops a job that is under way. What is done stays."""
    ended = {"status": status, "error": error, "open": False, "finished": time.time()}
    active = (jobs.c.id == job) & jobs.c.status.in_(ACTIVE)
    if connection.execute(jobs.update().where(active).values(ended)).rowcount:
        connection.execute(chunks.delete().where(chunks.c.job == job))
        drop(connection, workflows=job)


def drop(connection: sa.Connection, *, after: float = 0, **what: str) -> str:
    identity = uuid.uuid4().hex
    connection.execute(litter.insert().values(id=identity, due=time.time() + after, **what))
    return identity
