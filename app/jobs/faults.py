"""Puts the failures of disks, buckets and databases in the product's words."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from mixergan.errors import StorageError, StorageFull


def disk_full(place: str) -> StorageFull:
    return StorageFull(
        f"The disk that holds the jobs' {place} is full. Delete jobs, or free some space."
    )


@contextmanager
def storage_errors(place: str, *kinds: type[Exception]) -> Iterator[None]:
    kinds = (OSError, *kinds)
    try:
        yield
    except kinds as error:
        cause = str(getattr(error, "strerror", None) or getattr(error, "orig", error))
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if full or any(
            words in cause for words in ("disk is full", "No space left", "StorageFull")
        ):
            raise disk_full(place) from error
        summary = cause.strip().partition("\n")[0][:400]
        raise StorageError(f"The jobs' {place} cannot be used: {summary}") from error
