"""One copy of each model revision that a job uses, so that changes to the zoo do not affect it."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mixergan.errors import BundleError, DataLost
from mixergan.zoo.bundle import MANIFEST, Bundle

from ..errors import storage_errors
from .storage import Storage


def files_to_run(bundle: Bundle) -> dict[str, bytes]:
    """The bundle's files by name, but for the card: an unreadable card should stop no job."""
    return bundle.read_network_files() | {MANIFEST: bundle.manifest.model_dump_json().encode()}


class StoredModels:
    def __init__(self, storage: Storage, scratch: Path) -> None:
        self._storage, self._scratch = storage, scratch

    def keep(self, revision: str, read_files: Callable[[], dict[str, bytes]]) -> None:
        """Stores the revision, unless a whole copy is there already."""
        if not self._read(revision):
            with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
                for name, data in read_files().items():
                    archive.writestr(name, data)
            self._storage.put(f"models/{revision}/bundle.zip", buffer.getvalue())

    @contextmanager
    def open(self, revision: str, name: str) -> Iterator[Bundle]:
        if not (archive := self._read(revision)):
            raise BundleError("The job's copy of its model is missing or damaged. Submit it again.")
        with storage_errors("storage"), tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            archive.extractall(folder)
            yield Bundle.open(Path(folder), name)

    def delete(self, revision: str) -> None:
        self._storage.delete(f"models/{revision}")

    def _read(self, revision: str) -> zipfile.ZipFile | None:
        with suppress(DataLost, zipfile.BadZipFile, EOFError, RuntimeError, ValueError):
            archive = zipfile.ZipFile(
                io.BytesIO(self._storage.get(f"models/{revision}/bundle.zip"))
            )
            return None if archive.testzip() else archive
        return None
