"""Reads and writes a file in pieces, whether it is on disk or in a bucket."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mixergan.errors import OptionError
from mixergan.files import write_atomically

from .s3 import S3Path

Location = Path | S3Path
Content = bytes | Location  # the bytes themselves, or a file that has them
Fingerprint = tuple[int, int | str]  # a file's size, and its time of change or its tag in S3

PIECE_BYTES = 2**20


def parse_location(text: str) -> Location:
    if re.match(r"s3://[^/]", text, re.IGNORECASE):
        return S3Path("s3" + text[2:])
    if re.match(r"\w\w+://|s3:/", text):
        raise OptionError(f"{text} is neither a path nor of the form s3://bucket/prefix.")
    return Path(text)


def fingerprint(path: Location) -> Fingerprint | None:
    """None if there is no such file."""
    if isinstance(path, S3Path):
        return path.size_and_tag
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else (fingerprint(content) or [0])[0]


def read_pieces(content: Content) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
    elif isinstance(content, S3Path):
        yield from content.read_pieces()
    else:
        with content.open("rb") as file:
            yield from iter(partial(file.read, PIECE_BYTES), b"")


def digest_of(content: Content) -> bytes:
    digest = hashlib.sha256()
    for piece in read_pieces(content):
        digest.update(piece)
    return digest.digest()


def write(path: Location, content: Content) -> None:
    if isinstance(path, S3Path):
        path.write_pieces(read_pieces(content), size_of(content))
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, read_pieces(content), durable=False)
