"""The two file operations that several parts of the package share."""

import os
import uuid
from pathlib import Path


def walk(folder: Path) -> list[Path]:
    """Every file at any depth, in a stable order. Linked folders are followed, once each."""
    files: list[Path] = []
    seen = set()
    for root, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(root).resolve())
        folders[:] = sorted(name for name in folders if Path(root, name).resolve() not in seen)
        files += (Path(root, name) for name in names)
    return sorted(file for file in files if file.is_file())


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
