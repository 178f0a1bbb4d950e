"""The files in an upload, with its zip archives opened."""

import copy
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from inflate64 import Inflater

from mixergan.errors import ImageError, JobTooLarge
from mixergan.naming import is_housekeeping, safe_path

from ..forms import FormFile
from .limits import JobLimits

MOST_GROWTH, ANY_GROWTH_BELOW = 200, 2**28  # no archive of photos unpacks to 200 times its size
DEFLATE64 = 9  # what Windows Explorer packs large archives with
ZIP_SIGNATURES = b"PK\x03\x04", b"PK\x05\x06"


class Member(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]


def open_zip(part: FormFile) -> zipfile.ZipFile:
    """macOS writes names in UTF-8 without saying so, and Windows in its code page."""
    try:
        return zipfile.ZipFile(part, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(part, metadata_encoding="cp850")


def read_deflate64(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    packed, inflater, data = copy.copy(info), Inflater(), bytearray()
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC  # or it would be checked against the packed bytes
    with archive.open(packed) as file:
        while len(data) <= info.file_size and (piece := file.read(2048)):
            data += inflater.inflate(piece)
    if (len(data), zlib.crc32(data)) != (info.file_size, info.CRC):
        raise ValueError("its checksum is wrong")
    return bytes(data)


def read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.flag_bits & 1:
        raise ImageError("The file is encrypted. Send an archive with no password.")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, DEFLATE64):
        # The others can unpack to any size in one step.
        raise ImageError("The archive packs this file in an unusual way. Use plain Deflate.")
    try:
        if info.compress_type == DEFLATE64:
            return read_deflate64(archive, info)
        with archive.open(info) as file:
            return file.read(info.file_size + 1)
    except Exception as error:  # damage shows as almost any exception
        raise ImageError(f"The file is damaged in its archive ({error}).") from None


def refuse(cause: str) -> bytes:
    raise ImageError(cause)


def members_of(part: FormFile) -> Iterator[Member]:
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


def list_members(parts: list[FormFile], limits: JobLimits) -> list[Member]:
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
