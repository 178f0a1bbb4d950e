"""The connection to the jobs' database, which is SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.exc import OperationalError, ProgrammingError, TimeoutError

from mixergan.errors import StorageError

from .faults import storage_errors
from .tables import FORMAT_VERSION, metadata, versions

FAULTS = OperationalError, ProgrammingError, TimeoutError


def sqlite_url(path: Path) -> sa.URL:
    """That of a file in write-ahead mode, where readers do not hold up the writer."""
    engine = sa.create_engine(url := sa.URL.create("sqlite", database=str(path.resolve())))
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    engine.dispose()
    return url


class Database:
    def __init__(self, url: str | None, folder: Path) -> None:
        # Processes that start together take turns: neither step below is safe to do at once.
        with storage_errors("database", OperationalError, ValueError), FileLock(folder / "lock"):
            if url:
                address = self.queue_url = sa.make_url(url).set(drivername="postgresql+psycopg")
                self._engine = sa.create_engine(
                    address, pool_pre_ping=True, connect_args={"connect_timeout": 10}
                )
            else:
                address, self.queue_url = (
                    sqlite_url(folder / f"{n}.db") for n in ("jobs", "queue")
                )
                self._engine = sa.create_engine(address, connect_args={"timeout": 60})
                sa.event.listen(self._engine, "connect", prepare_sqlite)
            with self.begin() as connection:
                if url:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(0x4D1C_E26A)))
                create_tables(connection)

    @contextmanager
    def begin(self) -> Iterator[sa.Connection]:
        """A transaction. To change a job, begin by updating its row: that locks it."""
        with storage_errors("database", *FAULTS), self._engine.begin() as connection:
            yield connection


def prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")


def create_tables(connection: sa.Connection) -> None:
    versions.create(connection, checkfirst=True)
    version = connection.scalar(sa.select(versions.c.version))
    if version is None:
        metadata.create_all(connection)
        connection.execute(versions.insert().values(version=FORMAT_VERSION))
    elif version > FORMAT_VERSION:
        raise StorageError(
            f"The jobs are stored in format {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade MixerGAN."
        )
