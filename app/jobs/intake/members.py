"""The files in an upload, with its zip archives opened."""

import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from mixergan.errors import ImageError, JobTooLarge
from mixergan.naming import is_housekeeping, safe_path

from ...forms import FormFile
from ..limits import JobLimits
from . import zips

MOST_GROWTH = 200  # against zip bombs: no archive of photos unpacks to 200 times its size
ANY_GROWTH_BELOW = 2**28  # unpacked bytes
SPARE_ENTRIES = 10_000  # for the folders and housekeeping in zips, which are not a job's files


class Member(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]


def refuse(cause: str) -> bytes:
    raise ImageError(cause)


def members_of(file: FormFile) -> Iterator[Member]:
    # A .zip that is not a zip is probably a failed download, so it is reported, not skipped.
    if not (zips.is_zip(file) or file.name.lower().endswith(".zip")):
        yield Member(file.name, file.size, file.read)
        return
    try:
        archive = zips.open_zip(file)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        yield Member(file.name, 0, partial(refuse, f"The archive is cut off or damaged ({error})."))
        return
    folder = safe_path(file.name).parent  # the members go where the zip was
    for info in archive.infolist():
        if not (name := zips.name_of(info)).endswith(("/", "\\")):
            read = partial(zips.read_member, archive, info)
            yield Member(f"{folder}/{safe_path(name)}", info.file_size, read)


def list_members(files: list[FormFile], limits: JobLimits) -> list[Member]:
    """Checks the limits on what archives declare, before anything is unpacked."""
    limits.check_files(zips.count_entries(list(filter(zips.is_zip, files))) - SPARE_ENTRIES)
    members: list[Member] = []
    for file in files:
        for member in members_of(file):
            if not is_housekeeping(path := safe_path(member.name)):
                members.append(member._replace(name=str(path)))
                limits.check_files(len(members))
    limits.check_bytes(size := sum(member.size for member in members))
    if size > max(ANY_GROWTH_BELOW, MOST_GROWTH * sum(file.size for file in files)):
        raise JobTooLarge(
            f"The upload unpacks to over {MOST_GROWTH} times its size. Send it less compressed."
        )
    return members
