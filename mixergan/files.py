"""The file operations that several parts of the package share."""

import errno
import logging
import os
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)


class Tree(NamedTuple):
    files: list[Path]
    folders: list[Path]


def raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
    log.warning("%s: %s", error.filename, error.strerror)


def list_tree(top: Path, on_error: Callable[[OSError], None] = raise_unless_missing) -> Tree:
    """Every file and folder under `top`, sorted. Links are followed, unless they make a cycle."""
    files, folders = [], []
    waiting = [(top, [top.resolve()])]  # each folder, and the real ones on the way to it
    while waiting:
        folder, trail = waiting.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            if folder is top:
                raise
            on_error(error)
            continue
        for entry in entries:
            path = folder / entry.name
            try:
                if entry.is_file():
                    files.append(path)
                elif entry.is_dir():
                    real = path.resolve()
                    if not any(passed.is_relative_to(real) for passed in trail):
                        folders.append(path)
                        waiting.append((path, [*trail, real]))
                elif not path.exists():
                    raise FileNotFoundError(errno.ENOENT, "The link leads to nothing", entry.path)
            except OSError as error:
                on_error(error)
    return Tree(sorted(files), sorted(folders))


def walk(top: Path) -> list[Path]:
    """Every file under `top`. A folder that is also reached through links is listed only once."""
    files, folders = list_tree(top)
    by_real = {top.resolve(): top}
    for folder in sorted(folders, key=Path.is_symlink):
        by_real.setdefault(folder.resolve(), folder)
    taken = set(by_real.values())
    return [file for file in files if file.parent in taken]


def write_atomically(path: Path, data: bytes | Iterable[bytes], *, durable: bool = True) -> None:
    """Readers see the old file or the new, never a part; if `durable`, after a power cut too."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
