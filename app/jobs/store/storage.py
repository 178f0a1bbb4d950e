"""Where jobs keep their files. Every key is made by us, and none from a user's text."""

import errno
import os
import shutil
import zlib
from pathlib import Path

from obstore.store import LocalStore, S3Store

from mixergan.errors import DataLost
from mixergan.files import write_atomically

from ...buckets import open_bucket
from ..errors import storage_errors

PACK_BYTES = 16 * 2**20  # a pack, of inputs or of results, is closed once it is this large


def read_from_pack(pack: bytes, start: int, size: int, checksum: int | None) -> bytes:
    """One picture's bytes, verified. Pictures stored in format 1 have no checksum."""
    data = pack[start : start + size]
    if len(data) != size or checksum not in (None, zlib.crc32(data)):
        raise DataLost("The stored copy of the picture is cut off or damaged.")
    return data


class Storage:
    _store: LocalStore | S3Store

    @storage_errors("storage", Exception)
    def put(self, key: str, data: bytes) -> None:
        """Once this returns, the data survives a power cut."""
        self._store.put(key, data, use_multipart=False)

    @storage_errors("storage", Exception)
    def get(self, key: str) -> bytes:
        try:
            return bytes(self._store.get(key).bytes())
        except FileNotFoundError:
            raise DataLost(f"The file {key} is missing from the jobs' storage.") from None

    @storage_errors("storage", Exception)
    def sizes(self, prefix: str) -> dict[str, int]:
        """The size of every file under `prefix/`, by key."""
        return {entry["path"]: entry["size"] for entry in self._store.list(prefix).collect()}

    @storage_errors("storage", Exception)
    def delete(self, prefix: str) -> None:
        """Deletes every file under `prefix/`."""
        self._store.delete(list(self.sizes(prefix)))


class Bucket(Storage):
    @storage_errors("bucket", Exception)
    def __init__(self, url: str) -> None:
        self._store = open_bucket(url)
        self._store.list("nothing").collect()  # proves that it can be reached


class Folder(Storage):
    """obstore's own writes do not wait for the disk, and its deletes leave the folders."""

    @storage_errors("storage", Exception)
    def __init__(self, root: Path) -> None:
        self._root, self._store = root, LocalStore(root, mkdir=True)

    @storage_errors("storage")
    def put(self, key: str, data: bytes) -> None:
        path = self._root / key
        known = path.parent.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
        if os.name == "posix":  # a new name is safe once its folder is synced; Windows cannot
            for folder in path.parents[: 1 if known else key.count("/") + 2]:
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    @storage_errors("storage")
    def delete(self, prefix: str) -> None:
        # Meanwhile a worker may be deleting it too, or saving a pack's last results into it.
        while (self._root / prefix).exists():
            try:
                shutil.rmtree(self._root / prefix)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                    raise
