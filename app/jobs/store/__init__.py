"""Where jobs are kept: rows and a queue in one database, and files in a folder or bucket."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from mixergan.errors import StorageFull
from mixergan.settings import Settings

from ...keys import named_owners
from ..errors import storage_errors
from .database import Database
from .migration import prepare_tables
from .models import StoredModels
from .records import Records
from .storage import Bucket, Folder

RESERVE_BYTES = 2**20


class JobStore:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        with storage_errors("storage"):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            url = settings.storage_url
            self.storage = Bucket(url) if url else Folder(folder / "files")
            self.models = StoredModels(self.storage, folder)
            with FileLock(folder / "lock"), self._using_reserve():
                self.database = Database(settings.database_url, folder)
                prepare_tables(self.database, self.storage, self.models)
                for path in folder.glob("queue.db*"):  # format 1's second database
                    path.unlink()
        self.queue, self.records = self.database.queue, Records(self.database, self.models)
        self.records.change_owners(named_owners(settings))  # a key's jobs go to its new name

    def delete(self, job: str) -> None:
        try:
            self.records.delete(job)
        except StorageFull:  # then the files have to go first, to make room for the transaction
            with self._using_reserve():
                self.storage.delete(job)
                self.records.delete(job)
        self.queue.cancel(job)
        self.storage.delete(job)

    def delete_unused(self, prefix: str) -> None:
        """Deletes the files of a job that has gone, or of an upload that was never accepted."""
        if not self.records.is_in_use(prefix):
            self.storage.delete(prefix)

    @contextmanager
    def _using_reserve(self) -> Iterator[None]:
        """Frees a spare file's space for a while. SQLite needs some to open or to delete rows."""
        (reserve := self.folder / "reserve").unlink(missing_ok=True)
        try:
            yield
        finally:
            with suppress(OSError):
                reserve.write_bytes(bytes(RESERVE_BYTES))
