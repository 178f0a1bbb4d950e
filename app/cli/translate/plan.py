"""Which files `mixergan translate` is to read, and where each belongs in the output."""

import logging
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath, PurePosixPath
from typing import get_args

from mixergan.errors import OptionError
from mixergan.files import list_tree
from mixergan.naming import PICTURE_SUFFIXES, SUFFIXES, Format
from mixergan.options import Options

from .locations import Location
from .s3 import S3Path

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    file: Location
    place: Location  # in the output, before any change of suffix
    is_named: bool = False  # on the command line, and not just found in a folder
    is_excluded: bool = False


def matches(glob: str, name: PurePath) -> bool:
    """`*` also matches `/`, and a folder stands for all that is in it."""
    glob = str(PurePosixPath(glob)).lstrip("/")
    forms = {glob, glob.replace("**/", "")}  # `**/` may stand for no folder at all
    paths = [name, *name.parents[:-1]]
    return any(fnmatchcase(path.as_posix(), form) for path in paths for form in forms)


class Plan:
    def __init__(
        self,
        inputs: list[Location],
        out: Location,
        options: Options,
        *,
        mask: Location | None,
        dataset: bool,
        exclude: list[str],
    ) -> None:
        if options.result == "mask":
            options = options.model_copy(update={"format": "png"})
        self.inputs, self.out, self.options = inputs, out, options
        self.mask, self.dataset = mask, dataset
        self.tasks: list[Task] = []
        self.folders: list[Location] = []  # of the output, the empty ones too
        self.unreadable: list[OSError] = []
        self.already_in_output: list[Location] = []  # files of an output that is inside an input
        self._globs, self._matched = exclude, set[str]()

        for path in (*inputs, mask):
            if path and not path.exists():
                raise OptionError(f"{path} does not exist.")
        self.mirror = dataset  # whether a result has its input's format and stored orientation
        self.out_is_file = not out.is_dir() and out.suffix.lower() in PICTURE_SUFFIXES
        if self.out_is_file:
            self._take_format_from_suffix()
        if dataset:
            self._check_dataset()

        for path in dict.fromkeys(inputs):
            if path.is_dir():  # of several, each folder keeps its own name
                self._add_folder(path, out / path.resolve().name if len(inputs) > 1 else out)
            else:
                place = out if self.out_is_file else out / path.name
                excluded = self._excludes(PurePath(path.name))
                self.tasks.append(Task(path, place, is_named=True, is_excluded=excluded))
        for glob in sorted(set(exclude) - self._matched):
            log.warning("--exclude %s matches nothing. It is relative to the input.", glob)

    def _take_format_from_suffix(self) -> None:
        if len(self.inputs) > 1 or self.inputs[0].is_dir():
            raise OptionError(f"{self.out} names one file. For several inputs, give -o a folder.")
        format = SUFFIXES.get(suffix := self.out.suffix.lower())
        if format in get_args(Format) and self.options.format in (None, format):
            self.options = self.options.model_copy(update={"format": format})
        elif suffix == self.inputs[0].suffix.lower() and not self.options.format:
            self.mirror = True
        else:
            raise OptionError(
                f"{self.out} has to end in .jpg, .png, .webp or the input's own suffix, "
                "and agree with --format and --result."
            )

    def _check_dataset(self) -> None:
        if len(self.inputs) > 1 or not self.inputs[0].is_dir():
            raise OptionError("--dataset mirrors one folder. Give it as the only input.")
        if self.options.format or self.options.max_side:
            raise OptionError(
                "--dataset keeps formats and sizes, so it takes no --format, --max-side or "
                "--result mask."
            )

    def _add_folder(self, folder: Location, top: Location) -> None:
        output = self.out.resolve()
        holds_output = folder.resolve() in output.parents

        def is_in_output(path: Location) -> bool:
            return holds_output and path.resolve().is_relative_to(output)

        files: list[Path] | list[S3Path]
        if isinstance(folder, S3Path):
            files = folder.list_objects()
        else:
            files, folders = list_tree(folder, self.unreadable.append)
            self.folders += [top / x.relative_to(folder) for x in folders if not is_in_output(x)]
        for file in files:
            name = PurePath(*file.parts[len(folder.parts) :])
            if name.anchor or ".." in name.parts:  # a key in S3 can be any text
                self.unreadable.append(OSError(0, "Its name leads out of the output", file))
            elif is_in_output(file):
                self.already_in_output.append(file)
            else:
                self.tasks.append(Task(file, top / name, is_excluded=self._excludes(name)))

    def _excludes(self, name: PurePath) -> bool:
        self._matched |= (matching := {glob for glob in self._globs if matches(glob, name)})
        return bool(matching)
