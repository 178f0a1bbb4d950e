"""Remembers what `mixergan translate` has written, so that a second run can skip it."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

FORMAT_VERSION = 1


def fingerprint(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class Ledger:
    """One line for each result. It only saves time, so one that cannot be used is no error."""

    def __init__(self, home: Path, out: Path) -> None:
        name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:32]
        self._path = home / "translated" / f"{name}.v{FORMAT_VERSION}.jsonl"
        self._entries: dict[str, tuple[str, str, list[int]]] = {}
        self.written: set[str] = set()  # every result's resolved path
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):  # the run was killed half way through the line
                    name, work, path, mark = json.loads(line)
                    self._entries[name] = work, path, mark
                    self.written.add(path)

    def find(self, name: str, work: str) -> Path | None:
        """The result of that very work on the input `name`, if it is there and untouched."""
        done, path, mark = self._entries.get(name, ("", "", []))
        with suppress(OSError):
            if done == work and fingerprint(Path(path)) == mark:
                return Path(path)
        return None

    def note(self, name: str, work: str, path: Path) -> None:
        with suppress(OSError), self._path.open("a") as file:
            file.write("\n" + json.dumps([name, work, str(path.resolve()), fingerprint(path)]))
