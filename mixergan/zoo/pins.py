"""Remembers which downloaded bundle each Hub reference stands for, so that it works offline."""

from pathlib import Path
from urllib.parse import quote

from mixergan.files import write_atomically
from mixergan.zoo.reference import Reference


class Pins:
    def __init__(self, cache: Path) -> None:
        self.cache = cache

    def folder(self, reference: Reference) -> Path | None:
        pin = self._path(reference)
        return self.cache / pin.read_text("utf-8") if pin.exists() else None

    def set(self, reference: Reference, folder: Path) -> None:
        pin = self._path(reference)
        pin.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(pin, folder.relative_to(self.cache).as_posix().encode())

    def _path(self, reference: Reference) -> Path:
        return self.cache / "pins" / reference.repository / quote(reference.revision, safe="")
