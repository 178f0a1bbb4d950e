"""Remembers what `mixergan translate` has written: a later run may skip that, or replace it."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .locations import Fingerprint, Location, fingerprint, parse_location

FORMAT_VERSION = 1


class Entry(NamedTuple):
    input: str
    work: str  # changes with the input's content, the model's revision and the options
    result: str
    fingerprint: Fingerprint  # of the result, as it was written
    lacks_subject: bool = False  # a line has this only if it is true

    @property
    def path(self) -> Location:
        return parse_location(self.result)

    @property
    def is_untouched(self) -> bool:
        return fingerprint(self.path) == self.fingerprint


class Ledger:
    """A file for each output, with a line for each result. One that cannot be used is no error."""

    def __init__(self, home: Path, out: Location) -> None:
        self._folder, self._out = home / "translated", out.resolve()
        self._latest = {(x.input, x.path.parent): x for x in self._read(self._out)}
        self._results_of = cache(lambda out: {(x.result, x.fingerprint) for x in self._read(out)})
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)

    def _file_of(self, out: Location) -> Path:
        name = hashlib.sha256(os.fsencode(out)).hexdigest()[:32]
        return self._folder / f"{name}.v{FORMAT_VERSION}.jsonl"

    def _read(self, out: Location) -> list[Entry]:
        entries = []
        with suppress(OSError):
            for line in self._file_of(out).read_bytes().splitlines():
                with suppress(ValueError):  # the run was killed half way through the line
                    name, work, result, (size, change), *rest = json.loads(line)
                    entries.append(Entry(name, work, result, (size, change), any(rest)))
        return entries

    def latest(self, input: Location, folder: Location) -> Entry | None:
        """What was last made of that input in that folder."""
        return self._latest.get((str(input.absolute()), folder.resolve())) if self._latest else None

    def made(self, path: Location) -> bool:
        """Whether the file is an untouched result, whichever output it was written as part of."""
        wanted = str(real := path.resolve()), fingerprint(path)
        return any(wanted in self._results_of(out) for out in (self._out, *real.parents, real))

    def note(self, input: Location, work: str, path: Location, *, lacks_subject: bool) -> None:
        line = [str(input.absolute()), work, str(path.resolve()), fingerprint(path)]
        with suppress(OSError), self._file_of(self._out).open("a") as file:
            file.write("\n" + json.dumps([*line, True] if lacks_subject else line))
