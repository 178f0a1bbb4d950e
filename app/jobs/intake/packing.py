"""Stores an upload's files as packs.

A pack is many pictures end to end, so that one write to the disk or bucket makes them all safe.
"""

import zlib
from pathlib import PurePosixPath
from typing import NamedTuple

from mixergan.errors import ImageError
from mixergan.imaging import Limits, identify, is_other_file, open_source
from mixergan.naming import is_named_as_picture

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
    skipped: int  # files that came between its entries, and are not pictures


def read_picture(member: Member, limits: Limits) -> bytes | None:
    """None for a file that is neither a picture nor named as one."""
    is_expected = is_named_as_picture(name := PurePosixPath(member.name))
    if not is_expected and name.suffix and member.size > limits.megabytes * 2**20:
        return None  # such as a video, which is too large to look at
    limits.check_bytes(member.size)
    data = member.read()
    try:
        identify(data)
        if not is_expected:  # a camera's raw file starts as a TIFF does
            open_source(data, limits)
    except ImageError as error:
        if is_other_file(name, error, is_empty=not data):
            return None
        raise
    return data


def store_packs(members: list[Member], storage: Storage, prefix: str, limits: Limits) -> list[Pack]:
    """A picture that plainly cannot be translated is not stored: its entry has the cause."""
    packs, entries, content, skipped = list[Pack](), list[Entry](), bytearray(), 0
    for member in members:
        try:
            if data := read_picture(member, limits):
                entries.append(Entry(member.name, len(content), len(data), zlib.crc32(data)))
                content += data
            else:
                skipped += 1
        except ImageError as error:
            entries.append(Entry(member.name, error=str(error)))
        if len(entries) >= PACK_FILES or len(content) >= PACK_BYTES or member is members[-1]:
            packs.append(Pack(f"{prefix}/{len(packs)}", entries, skipped))
            if content:
                storage.put(packs[-1].key, bytes(content))
            entries, content, skipped = [], bytearray(), 0
    return packs
