"""The file operations that several parts of the package share."""

import os
import uuid
from pathlib import Path

from mixergan.errors import OptionError


def walk(folder: Path) -> list[Path]:
    """Every file at any depth, in a stable order. Linked folders are followed, once each."""
    files: list[Path] = []
    seen, waiting = set(), [folder]
    while waiting:
        if (real := (current := waiting.pop()).resolve()) not in seen:
            seen.add(real)
            entries = sorted(current.iterdir(), reverse=True)
            waiting += filter(Path.is_dir, entries)
            files += filter(Path.is_file, entries)
    return sorted(files)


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
        names |= {file: top / file.relative_to(path) for file in walk(path)}
    return names


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Readers see the old file or the new, never a part; if `durable`, after a power cut too."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
