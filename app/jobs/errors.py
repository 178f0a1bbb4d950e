"""Turns the exceptions of disks, buckets and databases into StorageError."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mixergan.errors import MixerGANError, StorageError, StorageFull

FULL = re.compile("disk is full|No space left|quota exceeded|not enough space|StorageFull")


def disk_full(place: str) -> StorageFull:
    return StorageFull(
        f"The disk that holds the jobs' {place} is full. Delete jobs, or free some space."
    )


@contextmanager
def storage_errors(place: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turns an OSError, or an error of these kinds, into a StorageError that names the place."""
    kinds = (OSError, *kinds)
    try:
        yield
    except MixerGANError:
        raise
    except kinds as error:
        cause = str(getattr(error, "strerror", None) or getattr(error, "orig", error))
        if FULL.search(cause):
            raise disk_full(place) from error
        summary = cause.strip().partition("\n")[0][:400]
        raise StorageError(f"The jobs' {place} cannot be used: {summary}") from error
