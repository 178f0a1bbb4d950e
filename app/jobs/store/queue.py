"""The queue, which is DBOS's. Work is added in the transaction that makes it necessary."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from mixergan.errors import StorageError

from ..errors import storage_errors

# These names, and the workflows' arguments, are part of the stored format. DBOS runs a workflow
# only under the version that queued it, which would otherwise be a hash of our code.
APPLICATION, VERSION = "mixergan", "2"
QUEUE, WEBHOOK_QUEUE = "jobs", "webhooks"  # two queues, so that neither waits for the other
TRANSLATE_PACK, DELETE_UNUSED, CALL_WEBHOOK = "translate_pack", "delete_unused", "call_webhook"
COMMON_OPTIONS = {"queue_name": QUEUE, "app_version": VERSION}

WEBHOOK_DELAYS = [0, *(min(2**n, 3600) for n in range(35))]  # seconds before each attempt: a day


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

    def add_webhook(
        self, connection: sa.Connection, job: str, address: str, event: str, attempt: int = 0
    ) -> None:
        """Each attempt is a workflow, so that the waits between them take no worker's thread."""
        self._add(
            connection,
            *(job, address, event, attempt),
            queue_name=WEBHOOK_QUEUE,
            workflow_name=CALL_WEBHOOK,
            workflow_id=f"webhook-{job}-{attempt}",
            delay_seconds=WEBHOOK_DELAYS[attempt] or None,
        )

    @storage_errors("database", Exception)
    def find(self, version: str = VERSION, **filters: Any) -> list[WorkflowStatus]:
        return self.client.list_workflows(app_version=version, load_input=False, **filters)

    def cancel(self, job: str) -> None:
        """If this fails, each workflow still finds that its job has ended and does nothing."""
        with suppress(StorageError), storage_errors("database", Exception):
            found = self.find(workflow_id_prefix=job, queues_only=True, limit=10_000)
            self.client.cancel_workflows([workflow.workflow_id for workflow in found])

    def _add(self, connection: sa.Connection, *arguments: object, **options: Any) -> None:
        chosen: EnqueueOptions = COMMON_OPTIONS | options  # type: ignore[assignment]
        self.client.enqueue_in_transaction(connection, chosen, *arguments)
