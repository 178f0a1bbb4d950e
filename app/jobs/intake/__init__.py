"""Takes jobs in. When a call here returns, what it was given is safely stored and queued."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import sqlalchemy as sa

from mixergan.errors import JobConflict, MixerGANError, OptionError, StorageError
from mixergan.zoo.bundle import Bundle

from ...forms import Form
from ...keys import named_owners
from ..info import JobSpec
from ..limits import JobLimits
from ..store import JobStore
from ..store.models import files_to_run
from ..store.records import Receipt, lock_job, lock_models, not_found
from ..store.tables import items, jobs, packs, receipts
from ..webhooks import check_address
from .members import list_members
from .packing import Pack, store_packs

ABANDONED_AFTER = 24 * 3600  # seconds, for the files of an upload whose server died


def submit(
    store: JobStore, owner: str, spec: JobSpec, bundle: Bundle, form: Form, key: str | None
) -> str:
    if spec.webhook is not None:
        check_address(spec.webhook, store.settings)
    receipt = None
    if key:
        digest = digest_of(form, spec.identity)
        # The first attempt may have been made before the API key was given a name.
        before_naming = [old for old, new in named_owners(store.settings).items() if new == owner]
        for scope in (*before_naming, owner):
            if job := store.records.job_of(receipt := make_receipt(scope, key, digest)):
                return job
    job = uuid.uuid4().hex
    new = {"id": job, "owner": owner, "model": bundle.name, "revision": bundle.revision}
    new_job = jobs.insert().values(
        **new, options=spec.options, webhook=spec.webhook, open=True, created=time.time()
    )
    with (
        ignore_duplicate(store, receipt),
        store_files(store, job, form, may_be_empty=spec.open) as new_packs,
        store.database.begin() as connection,
    ):
        connection.execute(new_job)
        accept(store, connection, job, new_packs, receipt, stays_open=spec.open)
        lock_models(connection)
        store.models.keep(bundle.revision, partial(files_to_run, bundle))
    return store.records.job_of(receipt) or job


def add_files(store: JobStore, job: str, owner: str, form: Form, key: str | None) -> None:
    digest = digest_of(form)
    if store.records.job_of(receipt := make_receipt(job, key or digest, digest)):
        return
    check_open(store.records.summary(job, owner).open)
    prefix = f"{job}/{uuid.uuid4().hex}"
    with (
        ignore_duplicate(store, receipt),
        store_files(store, prefix, form, may_be_empty=bool(form.files)) as new_packs,
        store.database.begin() as connection,
    ):
        accept(store, connection, job, new_packs, receipt, stays_open=True)


def digest_of(form: Form, context: object = None) -> str:
    """Hashes the files' names and content, and not the form's boundary, which a retry changes."""
    outline = json.dumps([context, [(file.name, file.size) for file in form.files]])
    return hashlib.sha256(outline.encode() + form.content_hash.digest()).hexdigest()


def make_receipt(scope: str, key: str, digest: str) -> Receipt:
    return Receipt(hashlib.sha256(json.dumps([scope, key]).encode()).hexdigest(), digest)


def check_open(is_open: bool) -> None:
    if not is_open:
        raise JobConflict("The job is closed. Only one made with open=true takes more files.")


@contextmanager
def ignore_duplicate(store: JobStore, receipt: Receipt | None) -> Iterator[None]:
    """Ignores the conflict between an upload and a retry of it that was accepted meanwhile."""
    try:
        yield
    except StorageError:
        if not store.records.job_of(receipt):
            raise


@contextmanager
def store_files(
    store: JobStore, prefix: str, form: Form, *, may_be_empty: bool
) -> Iterator[list[Pack]]:
    """Writes the form's files to storage, and takes them away again unless they are accepted."""
    members = list_members(form.files, JobLimits.of(store.settings))
    if not (members or may_be_empty):
        raise OptionError("The upload has no pictures. Send them as files in the field `files`.")
    if members:
        with store.database.begin() as connection:
            store.queue.add_cleanup(connection, prefix, ABANDONED_AFTER)
    try:
        yield store_packs(members, store.storage, prefix, store.settings.limits)
    except MixerGANError as error:
        # A database whose connection broke may yet commit, so that is left to the cleanup.
        if not getattr(error.__cause__, "connection_invalidated", False):
            with suppress(StorageError):
                store.delete_unused(prefix)
        raise


def accept(
    store: JobStore,
    connection: sa.Connection,
    job: str,
    new_packs: list[Pack],
    receipt: Receipt | None,
    *,
    stays_open: bool,
) -> None:
    """Adds the stored packs to the job, and queues them, in the caller's transaction."""
    if not (row := lock_job(connection, job)):
        raise not_found(job)
    if receipt:
        connection.execute(receipts.insert().values(job=job, **receipt._asdict()))
    check_open(row.open)
    total, failed = row.total, row.failed
    JobLimits.of(store.settings).check_files(total + sum(len(p.entries) for p in new_packs))
    for key, entries, _ in (pack for pack in new_packs if pack.entries):
        rows = [entry._asdict() | {"position": n} for n, entry in enumerate(entries, total)]
        connection.execute(items.insert().values(job=job), rows)
        refused = sum(entry.error is not None for entry in entries)
        if refused < len(entries):
            last = total + len(entries) - 1
            connection.execute(packs.insert().values(key=key, job=job, first=total, last=last))
            store.queue.add_pack(connection, key, total)
        total, failed = total + len(entries), failed + refused
    skipped = row.skipped + sum(pack.skipped for pack in new_packs)
    counts = {"total": total, "failed": failed, "skipped": skipped}
    store.records.update(connection, row, open=stays_open, **counts)
