"""`mixergan translate`: which files to read, and what to call the results."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import cv2

from mixergan.errors import MixerGANError, OptionError
from mixergan.files import walk, write_atomically
from mixergan.imaging import Format
from mixergan.options import Options
from mixergan.translator import Translation, Translator

SUFFIXES: dict[str, Format] = {".jpg": "jpeg", ".jpeg": "jpeg", ".png": "png", ".webp": "webp"}
PICTURE_SUFFIXES = {*SUFFIXES, ".avif", ".heic", ".heif", ".gif", ".tif", ".tiff", ".bmp", ".mpo"}


@dataclass
class Report:
    written: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = f"{self.written} translated, {len(self.failures)} failed"
        skipped = f", {self.skipped} skipped as not pictures" if self.skipped else ""
        return "\n".join([*self.failures, counts + skipped])


def plan(inputs: list[Path], out: Path) -> dict[Path, Path]:
    """Each input file, and its place in the mirrored tree before any change of suffix."""
    places, results = {}, out.resolve()
    for path in inputs:
        if not path.exists():
            raise OptionError(f"{path} does not exist.")
        if not path.is_dir():
            places[path] = out / path.name
            continue
        # An output folder inside the input holds the last run's results, not more inputs.
        nested = path.resolve() in results.parents
        for file in walk(path):
            if not (nested and results in file.resolve().parents):
                places[file] = out / (path.resolve().name if len(inputs) > 1 else "")
                places[file] /= file.relative_to(path)
    return places


def check_overwrites(places: dict[Path, Path], format: Format | None) -> None:
    originals = {file.resolve() for file in places}
    for place in places.values():
        named = SUFFIXES.get(place.suffix.lower())
        if named and format in (None, named) and place.resolve() in originals:
            raise OptionError(f"The result would overwrite the input {place}. Choose another -o.")


class Names:
    """Gives every result a name of its own, even on a file system that ignores case."""

    def __init__(self, places: dict[Path, Path]) -> None:
        self.owners = {self.key(place): file for file, place in reversed(places.items())}
        self.owners |= {self.key(file): Path() for file in places}

    @staticmethod
    def key(path: Path) -> str:
        return str(path.resolve()).casefold()

    def claim(self, file: Path, place: Path, format: Format) -> Path:
        if SUFFIXES.get(place.suffix.lower()) != format:
            place = place.with_suffix(".jpg" if format == "jpeg" else f".{format}")
        names = (place.with_stem(f"{place.stem}-{n}") if n > 1 else place for n in count(1))
        return next(n for n in names if self.owners.setdefault(self.key(n), file) == file)


def translate_paths(
    translator: Translator, inputs: list[Path], out: Path, options: Options
) -> Report:
    places = plan(inputs, out)
    if out.suffix.lower() in PICTURE_SUFFIXES and not out.is_dir():
        format = SUFFIXES.get(out.suffix.lower())
        if len(inputs) > 1 or inputs[0].is_dir():
            raise OptionError(f"{out} names one file. For several inputs, give -o a folder.")
        if format is None or options.format not in (None, format):
            raise OptionError(f"{out} has to end in .jpg, .png or .webp, and agree with --format.")
        places, options = {inputs[0]: out}, options.model_copy(update={"format": format})
    check_overwrites(places, options.format)

    def attempt(file: Path) -> Translation | Exception:
        try:
            return translator.translate(file, **dict(options))
        except (MixerGANError, OSError) as error:
            return error

    report, names = Report(), Names(places)
    workers = ThreadPoolExecutor(min(8, cv2.getNumberOfCPUs() + 1))
    try:
        for file, result in zip(places, workers.map(attempt, places), strict=True):
            if isinstance(result, Translation):
                path = names.claim(file, places[file], result.format)
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, result.data, durable=False)
                report.written += 1
            elif file not in inputs and is_stray(file):
                report.skipped += 1
            else:
                report.failures.append(f"{file}: {result}")
    finally:
        workers.shutdown(cancel_futures=True)
    return report


def is_stray(file: Path) -> bool:
    """An unreadable file that never claimed to be a picture, such as macOS's `._photo.jpg`."""
    return file.name.startswith("._") or file.suffix.lower() not in PICTURE_SUFFIXES
