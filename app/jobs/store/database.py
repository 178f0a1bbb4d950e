"""The connection to the jobs' database, which is SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from ..errors import storage_errors
from .queue import Queue

SQLITE_SETUP = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"


def set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(SQLITE_SETUP)


class Database:
    @storage_errors("database", SQLAlchemyError, ValueError)
    def __init__(self, url: str | None, folder: Path) -> None:
        if url:
            address = sa.make_url(url).set(drivername="postgresql+psycopg")
            self.engine = sa.create_engine(
                address, max_overflow=25, pool_pre_ping=True, connect_args={"connect_timeout": 10}
            )
        else:
            address = sa.URL.create("sqlite", database=str(folder.resolve() / "jobs.db"))
            self.engine = sa.create_engine(address, max_overflow=25, connect_args={"timeout": 60})
            sa.event.listen(self.engine, "connect", set_up_sqlite)
        self.engine.connect().close()  # before DBOS tries, since it would log a traceback
        self.queue = Queue(self.engine)

    @contextmanager
    def begin(self) -> Iterator[sa.Connection]:
        with storage_errors("database", SQLAlchemyError), self.engine.begin() as connection:
            yield connection
