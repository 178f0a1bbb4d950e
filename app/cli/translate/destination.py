"""Names the results and writes them, without losing a file that was there before."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mixergan.errors import OptionError
from mixergan.naming import SUFFIXES, FileFormat, Names, with_format

from .ledger import Entry, Ledger
from .locations import Content, Location, digest_of, size_of, write
from .plan import Plan, Task


class Product(NamedTuple):
    """What is to be written for one input."""

    content: Content
    work: str  # for the ledger
    format: FileFormat | None = None  # a copy has none
    lacks_subject: bool = False


class Destination:
    def __init__(self, plan: Plan, home: Path, *, overwrite: bool) -> None:
        self._plan, self._ledger = plan, Ledger(home, plan.out)
        self._overwrite = overwrite or plan.out_is_file  # whoever names a file means that file
        self._inputs = {task.file.resolve() for task in plan.tasks}
        if plan.mask:
            self._inputs.add(plan.mask.resolve())
        for task in plan.tasks:
            named = SUFFIXES.get(task.place.suffix.lower())
            if plan.mirror or (named and plan.options.format in (None, named)):
                self._check_is_no_input(task.place)

        # Inputs have first claim on a name, then results that keep theirs, then earlier results.
        self._names = Names[Location](lambda path: path.resolve())
        originals = (file for file in plan.already_in_output if not self._ledger.made(file))
        for file in (*self._inputs, *originals):
            self._names.reserve(file, None)
        for task in plan.tasks:
            self._names.reserve(task.place, task)
        self.earlier: dict[Task, Entry] = {}
        for task in plan.tasks:
            entry = self._ledger.latest(task.file, task.place.parent)
            if entry and (plan.mirror or self._names.reserve(entry.path, task)):
                self.earlier[task] = entry

    def make_folders(self) -> None:
        for folder in self._plan.folders:
            if isinstance(folder, Path):
                with suppress(OSError):  # each file that belongs there will report it
                    folder.mkdir(parents=True, exist_ok=True)

    def claim_name(self, task: Task, format: FileFormat | None) -> Location:
        """Results whose names clash are numbered in the order that they ask."""
        if self._plan.mirror or not format:
            return task.place
        return self._names.claim(with_format(task.place, format), task)

    def save(self, task: Task, path: Location, product: Product) -> None:
        self._check_is_no_input(path)
        content = product.content
        # An empty file has nothing to lose, and one that is the same already can stand.
        if self._overwrite or not (size := size_of(path)) or self._ledger.made(path):
            write(path, content)
        elif size != size_of(content) or digest_of(path) != digest_of(content):
            raise FileExistsError(
                f"{path} is in the way, and is not as this command wrote it. "
                "Move it, or pass --overwrite."
            )
        self._ledger.note(task.file, product.work, path, lacks_subject=product.lacks_subject)

    def _check_is_no_input(self, path: Location) -> None:
        if path.resolve() in self._inputs:
            raise OptionError(f"The result would overwrite the input {path}. Choose another -o.")
