"""Stores an upload's files as packs.

A pack is many pictures end to end, so that one write to the disk or bucket makes them all safe.
"""

import zlib
from typing import NamedTuple

from mixergan.errors import ImageError
from mixergan.imaging import Limits, identify

from ..store.storage import PACK_BYTES, Storage
from .members import Member

PACK_FILES = 128


class Entry(NamedTuple):
    name: str
    start: int = 0
    size: int = 0
    checksum: int | None = None
    error: str | None = None


class Pack(NamedTuple):
    key: str
    entries: list[Entry]


def store_packs(members: list[Member], storage: Storage, prefix: str, limits: Limits) -> list[Pack]:
    """A file that plainly cannot be translated is not stored: its entry has the cause."""
    packs, entries, content = list[Pack](), list[Entry](), bytearray()
    for member in members:
        try:
            limits.check_bytes(member.size)
            identify(data := member.read())
        except ImageError as error:
            entries.append(Entry(member.name, error=str(error)))
        else:
            entries.append(Entry(member.name, len(content), len(data), zlib.crc32(data)))
            content += data
        if len(entries) >= PACK_FILES or len(content) >= PACK_BYTES or member is members[-1]:
            packs.append(Pack(f"{prefix}/{len(packs)}", entries))
            if content:
                storage.put(packs[-1].key, bytes(content))
            entries, content = [], bytearray()
    return packs
