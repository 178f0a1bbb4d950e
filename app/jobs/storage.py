"""Where jobs keep their files. Every key is made by us, and none from a user's text."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from mixergan.files import write_atomically

from .faults import storage_errors


class Storage(Protocol):
    def put(self, key: str, data: bytes) -> None:
        """Once this returns, the data survives a power cut."""

    def get(self, key: str) -> bytes: ...

    def delete(self, prefix: str) -> None:
        """Everything under `prefix/`."""

    def check(self) -> None:
        """Raises if it cannot be reached."""


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    @storage_errors("storage")
    def put(self, key: str, data: bytes) -> None:
        path = self._root / key
        known = path.parent.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
        # A name is on the disk only once its folder is. Windows has no way to ask for that.
        for folder in path.parents[: 1 if known else key.count("/") + 2]:
            if os.name == "posix":
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    @storage_errors("storage")
    def get(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

    @storage_errors("storage")
    def delete(self, prefix: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / prefix)

    @storage_errors("storage")
    def check(self) -> None:
        self._root.mkdir(exist_ok=True)


class Bucket:
    """Credentials, region and endpoint come from the usual AWS_* variables."""

    @storage_errors("bucket", Exception)
    def __init__(self, url: str) -> None:
        from obstore.store import S3Store

        self._store = S3Store.from_url(
            url,
            client_options={"allow_http": True, "timeout": "300s"},
            retry_config={"max_retries": 4},
        )

    @storage_errors("bucket", Exception)
    def put(self, key: str, data: bytes) -> None:
        self._store.put(key, data, use_multipart=False)

    @storage_errors("bucket", Exception)
    def get(self, key: str) -> bytes:
        return bytes(self._store.get(key).bytes())

    @storage_errors("bucket", Exception)
    def delete(self, prefix: str) -> None:
        for page in self._store.list(prefix, chunk_size=1000):
            self._store.delete([entry["path"] for entry in page])

    @storage_errors("bucket", Exception)
    def check(self) -> None:
        self._store.list("nothing").collect()
