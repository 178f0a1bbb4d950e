"""The queue, which is DBOS's. Work is added in the transaction that makes it necessary."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from mixergan.errors import StorageError

from ..faults import storage_errors

# These names, and the workflows' arguments, are part of the stored format. DBOS runs a workflow
# only under the version that queued it, which would otherwise be a hash of our code.
APPLICATION, VERSION, QUEUE = "mixergan", "2", "jobs"
TRANSLATE_PACK, DELETE_UNUSED = "translate_pack", "delete_unused"
COMMON_OPTIONS = {"queue_name": QUEUE, "app_version": VERSION}


class Queue:
    def __init__(self, engine: sa.Engine) -> None:
        self.client = DBOSClient(
            system_database_engine=engine,
            application_name=APPLICATION,
            serializer=DBOSPortableJSONSerializer(),  # the default is pickle
            retry_connection_errors=False,
        )

    def add_pack(self, connection: sa.Connection, key: str, first: int) -> None:
        """Every job's early packs go first, so a small job is not kept waiting by a large one."""
        self._add(
            connection, key, workflow_name=TRANSLATE_PACK, workflow_id=key, priority=1 + first
        )

    def add_cleanup(self, connection: sa.Connection, prefix: str, delay: float = 0) -> None:
        self._add(connection, prefix, workflow_name=DELETE_UNUSED, delay_seconds=delay or None)

    @storage_errors("database", Exception)
    def find(self, version: str = VERSION, **filters: Any) -> list[WorkflowStatus]:
        return self.client.list_workflows(app_version=version, load_input=False, **filters)

    def cancel(self, job: str) -> None:
        """If this fails, each workflow still finds that its job has ended and does nothing."""
        with suppress(StorageError), storage_errors("database", Exception):
            found = self.find(workflow_id_prefix=job, queues_only=True, limit=10_000)
            self.client.cancel_workflows([workflow.workflow_id for workflow in found])

    def _add(self, connection: sa.Connection, argument: str, **options: Any) -> None:
        chosen: EnqueueOptions = COMMON_OPTIONS | options  # type: ignore[assignment]
        self.client.enqueue_in_transaction(connection, chosen, argument)
