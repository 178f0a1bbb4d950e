"""From an upload's files and zip archives to packs in storage.

A pack is many pictures end to end, so that one write to the disk or bucket makes them all safe.
"""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from app.jobs.storage import Storage
from app.jobs.upload import JobLimits, Part
from mixergan.errors import ImageError, JobTooLarge
from mixergan.imaging import Limits
from mixergan.imaging.source import identify
from mixergan.naming import is_housekeeping, safe_path

PACK_FILES, PACK_BYTES = 128, 16 * 2**20
MOST_GROWTH, ANY_GROWTH_BELOW = 200, 2**28  # no archive of photos unpacks to 200 times its size
ZIP_SIGNATURES = b"PK\x03\x04", b"PK\x05\x06"


class Member(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]


class Entry(NamedTuple):
    name: str
    start: int
    size: int
    error: str | None


@dataclass
class Pack:
    key: str
    entries: list[Entry] = field(default_factory=list)


def open_zip(part: Part) -> zipfile.ZipFile:
    """macOS writes names in UTF-8 without saying so, and Windows in its code page."""
    try:
        return zipfile.ZipFile(part, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(part, metadata_encoding="cp850")


def read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.flag_bits & 1:
        raise ImageError("The file is encrypted. Send an archive with no password.")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others know no limit
        raise ImageError("The archive packs this file in an unusual way. Use plain Deflate.")
    try:
        with archive.open(info) as file:
            return file.read(info.file_size + 1)
    except Exception as error:  # damage shows as almost any exception
        raise ImageError(f"The file is damaged in its archive ({error}).") from None


def refuse(cause: str) -> bytes:
    raise ImageError(cause)


def members_of(part: Part) -> Iterator[Member]:
    zipped = part.read(4) in ZIP_SIGNATURES
    part.seek(0)
    if not zipped:
        yield Member(part.name, part.size, part.read)
        return
    try:
        archive = open_zip(part)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        yield Member(part.name, 0, partial(refuse, f"The archive is cut off or damaged ({error})."))
        return
    for info in archive.infolist():
        if not info.filename.endswith(("/", "\\")):
            yield Member(info.filename, info.file_size, partial(read_member, archive, info))


def list_members(parts: list[Part], limits: JobLimits) -> list[Member]:
    """Checks the limits on what archives declare, before anything is unpacked."""
    members: list[Member] = []
    for part in parts:
        for member in members_of(part):
            if not is_housekeeping(path := safe_path(member.name)):
                members.append(member._replace(name=str(path)))
                limits.check_files(len(members))
    limits.check_bytes(size := sum(member.size for member in members))
    if size > max(ANY_GROWTH_BELOW, MOST_GROWTH * sum(part.size for part in parts)):
        raise JobTooLarge(
            f"The upload unpacks to over {MOST_GROWTH} times its size. Send it less compressed."
        )
    return members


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
