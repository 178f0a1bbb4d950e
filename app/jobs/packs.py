"""Stores an upload's files as packs.

A pack is many pictures end to end, so that one write to the disk or bucket makes them all safe.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from mixergan.errors import ImageError
from mixergan.imaging import Limits
from mixergan.imaging.source import identify

from .members import Member
from .storage import Storage

PACK_FILES, PACK_BYTES = 128, 16 * 2**20


class Entry(NamedTuple):
    name: str
    start: int
    size: int
    error: str | None


@dataclass
class Pack:
    key: str
    entries: list[Entry] = field(default_factory=list)


def store_packs(members: list[Member], storage: Storage, prefix: str, limits: Limits) -> list[Pack]:
    """A file that plainly cannot be translated is not stored: its entry has the cause."""
    packs, content = list[Pack](), bytearray()

    def flush() -> None:
        if content:
            storage.put(packs[-1].key, bytes(content))
            content.clear()

    for member in members:
        if not packs or len(packs[-1].entries) >= PACK_FILES or len(content) >= PACK_BYTES:
            flush()
            packs.append(Pack(f"{prefix}/{len(packs)}"))
        try:
            limits.check_bytes(member.size)
            identify(data := member.read())
        except ImageError as error:
            packs[-1].entries.append(Entry(member.name, 0, 0, str(error)))
        else:
            packs[-1].entries.append(Entry(member.name, len(content), len(data), None))
            content += data
    flush()
    return packs
