"""A job's results, as a zip archive that is written while it is sent."""

import io
import time
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from mixergan.errors import DataLost
from mixergan.naming import Names, with_format

from .store import JobStore
from .store.records import Row
from .store.storage import read_from_pack

PIECE = 2**20
LONGEST_NAME, LONGEST_PATH = 255, 900  # bytes; macOS takes paths of 1,024, with the user's folder


class ZipBuffer(io.BytesIO):
    """Holds only the part of the zip that is not sent yet. `zipfile` never seeks back further."""

    sent = 0

    def tell(self) -> int:
        return self.sent + super().tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self.sent + super().seek(offset - self.sent)

    def drain(self) -> bytes:
        data = self.getvalue()
        self.sent += len(data)
        super().seek(0)
        self.truncate()
        return data


def result_path(item: Row) -> PurePosixPath:
    path = PurePosixPath(item.name)
    while len(str(path).encode()) > LONGEST_PATH:
        path = PurePosixPath(*path.parts[1:])
    return with_format(path, item.format) if item.format else path


def claim_name(names: Names[PurePosixPath], item: Row) -> str:
    """A new suffix or a number can make a name too long. Then it is cut, with room for both."""
    if len((path := names.claim(result_path(item), item.position)).name.encode()) > LONGEST_NAME:
        stem = path.stem.encode()[:200].decode(errors="ignore")
        path = names.claim(path.with_name(stem + path.suffix[:10]), item.position)
    return str(path)


def stream_zip(store: JobStore, job: str, *, skip_lost: bool) -> Iterator[bytes]:
    """Raises at once if results are missing or cut off. Other damage ends the stream early."""
    names, sizes = Names[PurePosixPath](), None if skip_lost else store.storage.sizes(job)
    folders, lost = set[PurePosixPath](), []
    for item in store.records.results(job):
        folders.add(result_path(item).parent)
        if sizes is not None and item.output_start + item.output_size > sizes.get(item.output, 0):
            lost.append(item.name)
    if lost:
        raise DataLost(
            f"The stored results of {len(lost)} picture(s) are missing or cut off, such as "
            f"{lost[0]!r}. Ask with partial=true for the others."
        )
    # Folders keep their names first, then the results that are named as their inputs were.
    for path in {path for folder in folders for path in (folder, *folder.parents)}:
        names.reserve(path, None)
    for item in store.records.results(job):
        if str(path := result_path(item)) == item.name:
            names.reserve(path, item.position)
    return write_zip(store, job, names, skip_lost)


def write_zip(
    store: JobStore, job: str, names: Names[PurePosixPath], skip_lost: bool
) -> Iterator[bytes]:
    read_pack, buffer, now = lru_cache(1)(store.storage.get), ZipBuffer(), time.localtime()[:6]
    with zipfile.ZipFile(buffer, "w") as archive:
        for item in store.records.results(job):
            try:
                pack = read_pack(item.output)
                data = read_from_pack(
                    pack, item.output_start, item.output_size, item.output_checksum
                )
            except DataLost as error:
                if skip_lost:
                    continue
                raise DataLost(f"The result of {item.name!r} is lost. {error}") from None
            info = zipfile.ZipInfo(claim_name(names, item), now)
            info.external_attr = 0o100644 << 16
            archive.writestr(info, data)
            if buffer.tell() - buffer.sent >= PIECE:
                yield buffer.drain()
    yield buffer.drain()
