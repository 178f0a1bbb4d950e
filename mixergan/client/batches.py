"""Cuts any number of files into uploads of a modest size."""

import io
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from mixergan.errors import OptionError
from mixergan.files import list_tree
from mixergan.naming import is_housekeeping, safe_path

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

BATCH_FILES, BATCH_BYTES = 512, 16 * 2**20


class File(NamedTuple):
    path: Path
    name: str


def list_inputs(paths: list[Path]) -> dict[Path, Path]:
    """Each file, and its name in the job. With several paths, each folder keeps its own name."""
    names = {}
    for path in paths:
        if not path.exists():
            raise OptionError(f"{path} does not exist.")
        if not path.is_dir():
            names[path] = Path(path.name)
            continue
        top = Path(path.resolve().name if len(paths) > 1 else "")
        names |= {file: top / file.relative_to(path) for file in list_tree(path).files}
    return names


def list_files(paths: Paths) -> list[File]:
    roots = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    named = list_inputs(roots).items()
    files = [
        File(p, str(safe_path(name.as_posix()))) for p, name in named if not is_housekeeping(name)
    ]
    if not files:
        raise OptionError("There are no files to submit.")
    if unreadable := [file.path for file in files if not os.access(file.path, os.R_OK)]:
        raise OptionError(f"{len(unreadable)} file(s) cannot be read, such as {unreadable[0]}.")
    return files


def make_batches(files: list[File]) -> Iterator[tuple[int, str, IO[bytes]]]:
    """Each upload's file count, name and content. A zip keeps names that a form alters."""
    batch, size = list[File](), 0
    for file in files:
        length = file.path.stat().st_size
        alone = length > BATCH_BYTES or file.path.suffix.lower() == ".zip"
        if batch and (alone or len(batch) == BATCH_FILES or size + length > BATCH_BYTES):
            yield len(batch), "batch.zip", zipped(batch)
            batch, size = [], 0
        if alone:
            yield 1, file.name, file.path.open("rb")
        else:
            batch.append(file)
            size += length
    if batch:
        yield len(batch), "batch.zip", zipped(batch)


def zipped(files: list[File]) -> IO[bytes]:
    """The zip has no dates in it, so that the same files always make the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, file in enumerate(files):
            # zipfile warns of equal names. A prefix of "./" varies them, and the server drops it.
            repeats = file.name in archive.NameToInfo
            name = "./" * (number if repeats else 0) + file.name
            archive.writestr(zipfile.ZipInfo(name), file.path.read_bytes())
    return buffer
