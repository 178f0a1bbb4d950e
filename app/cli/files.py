"""`mixergan translate`: which files to read, and where to put the results."""

import hashlib
import sys
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mixergan.errors import ImageError, OptionError
from mixergan.files import list_inputs, write_atomically
from mixergan.imaging.signatures import SIGNATURE_BYTES, identify
from mixergan.naming import PICTURE_SUFFIXES, SUFFIXES, Format, Names, is_housekeeping, with_format
from mixergan.options import Options
from mixergan.runtime.scheduler import in_order
from mixergan.settings import Settings

from .backends import Backend
from .ledger import Ledger


@dataclass
class Report:
    written: int = 0
    kept: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = f"{self.written} translated, {len(self.failures)} failed"
        skipped = f", {self.skipped} skipped as not pictures" if self.skipped else ""
        kept = f", {self.kept} already done" if self.kept else ""
        return "\n".join([*self.failures, counts + skipped + kept])


def plan(inputs: list[Path], out: Path, options: Options) -> tuple[dict[Path, Path], Options]:
    """Each input file with its place in the mirrored tree, before any change of suffix."""
    names = list_inputs(inputs)
    if out.suffix.lower() in PICTURE_SUFFIXES and not out.is_dir():
        format = SUFFIXES.get(out.suffix.lower())
        if len(inputs) > 1 or inputs[0].is_dir():
            raise OptionError(f"{out} names one file. For several inputs, give -o a folder.")
        if format in (None, "gif") or options.format not in (None, format):
            raise OptionError(f"{out} has to end in .jpg, .png or .webp, and agree with --format.")
        return {inputs[0]: out}, options.model_copy(update={"format": format})
    return {file: out / name for file, name in names.items()}, options


def find_nested(places: dict[Path, Path], inputs: list[Path], out: Path) -> list[Path]:
    """The files of an output folder that is inside an input. They are not more inputs."""
    results, given = out.resolve(), set(inputs)
    if not any(path.resolve() in results.parents for path in inputs):
        return []
    return [file for file in places if file not in given and results in file.resolve().parents]


def protect(places: dict[Path, Path], others: list[Path], format: Format | None) -> Names[Path]:
    """Names for the results, none of which is an input's or one of the `others`."""
    names, originals = Names[Path](Path.resolve), {file.resolve() for file in places}
    for file in (*places, *others):
        names.reserve(file, None)
    for file, place in places.items():
        named = SUFFIXES.get(place.suffix.lower())
        if named and format in (None, named) and place.exists() and place.resolve() in originals:
            raise OptionError(f"The result would overwrite the input {place}. Choose another -o.")
        names.reserve(place, file)
    return names


def is_stray(file: Path) -> bool:
    """An unreadable file that never claimed to be a picture, such as macOS's `._photo.jpg`."""
    return is_housekeeping(file) or file.suffix.lower() not in PICTURE_SUFFIXES


def translate_paths(
    backend: Backend, inputs: list[Path], out: Path, options: Options, settings: Settings
) -> Report:
    places, options = plan(inputs, out, options)
    ledger, report = Ledger(settings.home, out), Report()
    for file in (nested := find_nested(places, inputs, out)):
        del places[file]
    originals = [file for file in nested if str(file.resolve()) not in ledger.written]
    names, recipe = protect(places, originals, options.format), options.model_dump_json().encode()
    works, given = dict[Path, str](), set(inputs)

    def start(file: Path) -> Future[Any]:
        with file.open("rb") as opened:
            identify(opened.read(SIGNATURE_BYTES))  # a video is not read whole
            backend.check_size(file.stat().st_size)
            opened.seek(0)
            data = opened.read()
        works[file] = hashlib.sha256(recipe + hashlib.sha256(data).digest()).hexdigest()
        path = ledger.find(str(file.absolute()), backend.revision + works[file])
        if path and names.reserve(path, file):
            (done := Future[Path]()).set_result(path)
            return done
        return backend.start(data, options)

    seconds = 0.1 if sys.stderr.isatty() else 10
    bar = tqdm(total=len(places), unit=" files", mininterval=seconds, disable=len(places) < 2)
    with bar, closing(in_order(places, start, backend.window)) as outcomes:
        for file, outcome in outcomes:
            bar.update()
            try:
                if isinstance(result := outcome.result(), Path):
                    report.kept += 1
                    continue
                path = names.claim(with_format(places[file], result.format), file)
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, result.data, durable=False)
                ledger.note(str(file.absolute()), result.revision + works.pop(file), path)
                report.written += 1
            except (ImageError, OptionError, OSError) as error:
                if file not in given and isinstance(error, ImageError) and is_stray(file):
                    report.skipped += 1
                else:
                    report.failures.append(f"{file}: {error}")
    return report
