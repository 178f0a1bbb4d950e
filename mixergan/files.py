"""The file operations that several parts of the package share."""

import errno
import logging
import os
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from mixergan.errors import OptionError

log = logging.getLogger(__name__)


class Tree(NamedTuple):
    files: list[Path]
    folders: list[Path]


def raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
    log.warning("%s: %s", error.filename, error.strerror)


def list_tree(top: Path, on_error: Callable[[OSError], None] = raise_unless_missing) -> Tree:
    """All at any depth, in a stable order. Links are followed, unless they lead back up."""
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
    """The files of `list_tree`, with a folder that links also lead to taken only once."""
    files, folders = list_tree(top)
    by_real = {top.resolve(): top}
    for folder in sorted(folders, key=Path.is_symlink):
        by_real.setdefault(folder.resolve(), folder)
    taken = set(by_real.values())
    return [file for file in files if file.parent in taken]


def list_inputs(paths: list[Path]) -> dict[Path, Path]:
    """Each file, and its name in a mirror of `paths`. Of several, a folder keeps its own name."""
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
