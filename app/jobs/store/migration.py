"""Creates the tables, or brings those of an earlier release up to date in one transaction."""

import hashlib
from contextlib import suppress

import sqlalchemy as sa
from dbos import DBOS

from mixergan.errors import DataLost, StorageError, check_format_version

from ..errors import storage_errors
from .database import Database
from .models import StoredModels
from .queue import TRANSLATE_PACK
from .storage import Storage
from .tables import FORMAT_VERSION, PENDING, items, jobs, metadata, packs, versions

ADVISORY_LOCK_ID = 0x4D1C_E26A  # any number, as long as every release uses the same


@storage_errors("database", Exception)
def prepare_tables(database: Database, storage: Storage, models: StoredModels) -> None:
    with database.begin() as connection:
        lock_and_read_version(connection)  # so that DBOS does not touch a newer format either
    DBOS.migrate(database.engine.url.render_as_string(hide_password=False))
    with database.begin() as connection:
        if (version := lock_and_read_version(connection)) is None:
            connection.execute(versions.insert().values(version=FORMAT_VERSION))
            metadata.create_all(connection)
        elif version == 1:
            # First, since SQLite's driver begins the transaction only when a row is written.
            connection.execute(versions.update().values(version=FORMAT_VERSION))
            keep_format_1_models(connection, storage, models)
            upgrade_format_1_tables(connection, database)
        if not database.queue.find(name=TRANSLATE_PACK, limit=1):
            queue_unfinished_packs(connection, database)
    if version == 1:
        outdated = database.queue.find("1", limit=10_000)
        database.queue.client.delete_workflows([workflow.workflow_id for workflow in outdated])


def lock_and_read_version(connection: sa.Connection) -> int | None:
    if connection.dialect.name == "postgresql":  # machines that start together take turns
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ADVISORY_LOCK_ID)))
    versions.create(connection, checkfirst=True)
    version = connection.scalar(sa.select(versions.c.version))
    check_format_version("The jobs' database", version or 0, FORMAT_VERSION, StorageError)
    return version


def queue_unfinished_packs(connection: sa.Connection, database: Database) -> None:
    """For a queue that is new: after an upgrade, or a restore that left DBOS's tables out."""
    span = items.c.position.between(packs.c.first, packs.c.last)
    unfinished = sa.exists().where(items.c.job == packs.c.job, span, PENDING)
    query = sa.select(packs).join(jobs).where(jobs.c.finished.is_(None), unfinished)
    for pack in connection.execute(query).all():
        database.queue.add_pack(connection, pack.key, pack.first)


def keep_format_1_models(connection: sa.Connection, storage: Storage, models: StoredModels) -> None:
    """Stores each revision once. Format 1's copy in each job stays until the job is deleted."""
    query = "SELECT id, revision, manifest FROM mixergan_jobs WHERE finished IS NULL"
    kept = set()
    for job, revision, manifest in connection.execute(sa.text(query)).all():
        with suppress(DataLost):
            model = b"" if revision in kept else storage.get(f"{job}/first/model.onnx")
            if hashlib.sha256(model).hexdigest() == revision:
                files = {"model.onnx": model, "manifest.json": manifest.encode()}
                models.keep(revision, files.copy)
                kept.add(revision)


def upgrade_format_1_tables(connection: sa.Connection, database: Database) -> None:
    run, inspector = connection.exec_driver_sql, sa.inspect(connection)
    for table in (jobs, items):
        present = {column["name"] for column in inspector.get_columns(table.name)}
        for column in (column for column in table.columns if column.name not in present):
            run(f"ALTER TABLE {table} ADD {sa.schema.CreateColumn(column).compile(connection)}")
        for index in table.indexes:
            index.create(connection, checkfirst=True)
    packs.create(connection)
    run("INSERT INTO mixergan_packs SELECT pack, job, first, last FROM mixergan_chunks")
    for (prefix,) in run("SELECT files FROM mixergan_litter WHERE files IS NOT NULL").all():
        database.queue.add_cleanup(connection, prefix)
    run("ALTER TABLE mixergan_jobs DROP COLUMN manifest")
    run("DROP TABLE mixergan_chunks")
    run("DROP TABLE mixergan_litter")
