"""A job's results, as a zip archive that is written while it is sent."""

import io
import time
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from mixergan.naming import Names, with_format

from .store import JobStore

PIECE = 2**20


class Sink(io.BytesIO):
    """Forgets what has been sent. `zipfile` seeks only within the member that it is writing."""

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


def name_of(item: Any) -> PurePosixPath:
    path = PurePosixPath(item.name)
    return with_format(path, item.format) if item.format else path


def stream_zip(store: JobStore, job: str) -> Iterator[bytes]:
    # Folders keep their names first, then the results that are named as their inputs were.
    names = Names[PurePosixPath]()
    for folder in {item.name.rpartition("/")[0] for item in store.records.outputs(job)}:
        for path in (PurePosixPath(folder), *PurePosixPath(folder).parents):
            names.reserve(path, None)
    for item in store.records.outputs(job):
        if str(path := name_of(item)) == item.name:
            names.reserve(path, item.position)

    read_pack, sink, now = lru_cache(1)(store.storage.get), Sink(), time.localtime()[:6]
    with zipfile.ZipFile(sink, "w") as archive:
        for item in store.records.outputs(job):
            info = zipfile.ZipInfo(str(names.claim(name_of(item), item.position)), now)
            info.external_attr = 0o100644 << 16
            span = slice(item.output_start, item.output_start + item.output_size)
            archive.writestr(info, read_pack(item.output)[span])
            if sink.tell() - sink.sent >= PIECE:
                yield sink.drain()
    yield sink.drain()
