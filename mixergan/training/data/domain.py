"""A folder of pictures, decoded once into a cache on disk so that none has to stay in memory."""

import hashlib
import io
import logging
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mixergan.errors import ImageError, TrainingError, UnsupportedImage
from mixergan.files import walk, write_atomically
from mixergan.imaging import Limits, Pixels, read, resize
from mixergan.settings import load_settings

log = logging.getLogger(__name__)

VALIDATED = 48  # pictures: the held-out ones, and in a small folder as many more as it takes
LISTING = "pictures.txt"


def find_domains(data: list[Path], split: str) -> tuple[Path, Path]:
    """The folders of domains A and B, from one folder that holds both or from two."""
    if len(data) > 2:
        raise TrainingError(f"Give one data set folder or two picture folders, not {len(data)}.")
    a, b = data if len(data) == 2 else (data[0] / f"{split}A", data[0] / f"{split}B")
    for folder in (a, b):
        if not folder.is_dir():
            raise TrainingError(
                f"{folder} is not a folder. Give a folder that holds {split}A and {split}B, "
                "or two folders of pictures."
            )
    return a, b


def read_or_skip(path: Path, limits: Limits) -> Pixels | None:
    """A picture as the server would see it, or None for a stray or damaged file."""
    try:
        return read(path, limits).flattened()
    except UnsupportedImage:
        return None
    except (ImageError, OSError) as error:
        log.warning("Skipped %s. %s", path, error)
        return None


def report_count(folder: Path, pictures: int, files: int) -> None:
    if not pictures:
        raise TrainingError(f"{folder} holds no readable pictures ({files} other files).")
    log.info("%s: %d pictures, %d other files skipped", folder, pictures, files - pictures)


def _save(path: Path, array: Pixels) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array)
    write_atomically(path, buffer.getvalue(), durable=False)


def _load(path: Path) -> Pixels:
    """Mapped, not read. `np.load` would spend longer on the header than a crop takes."""
    with path.open("rb") as file:
        return np.ndarray(buffer=mmap(file.fileno(), 0, access=ACCESS_READ), **_layout(path))


@lru_cache(2**16)
def _layout(path: Path) -> dict[str, Any]:
    array = np.load(path, mmap_mode="r")
    return {name: getattr(array, name) for name in ("shape", "dtype", "offset", "strides")}


def _is_saved(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0  # a power cut can leave it empty


class Domain:
    def __init__(self, name: str, entries: list[Path], labelling: str = "labels") -> None:
        """A picture can have several sets of labels, and `labelling` names the one to use."""
        self.name, self.entries, self.labelling = name, entries, labelling

    @classmethod
    def prepare(cls, folder: Path, cache: Path, size: int) -> "Domain":
        """Cache entries are named by their file's content, so copies of a picture count once."""
        cache.mkdir(parents=True, exist_ok=True)
        limits = load_settings().limits

        def add(path: Path) -> Path | None:
            if not os.access(path, os.R_OK):
                return None
            with path.open("rb") as file:
                entry = cache / f"{hashlib.file_digest(file, 'sha256').hexdigest()[:24]}.npy"
            if not _is_saved(entry):
                if (pixels := read_or_skip(path, limits)) is None:
                    return None
                height, width = pixels.shape[:2]
                scale = min(1, size / math.sqrt(height * width))
                _save(entry, resize(pixels, (math.ceil(height * scale), math.ceil(width * scale))))
            return entry

        files = walk(folder)
        with ThreadPoolExecutor(4) as pool:
            entries = [entry for entry in pool.map(add, files) if entry]
        report_count(folder, len(entries), len(files))
        return cls(folder.name, sorted(set(entries)))

    def remember(self) -> None:
        """A cache also holds pictures that were only offered to a run, so the run lists its own."""
        names = "\n".join(entry.name for entry in self.entries)
        write_atomically(self.entries[0].with_name(LISTING), names.encode())

    @classmethod
    def remembered(cls, cache: Path) -> "Domain":
        if (cache / LISTING).exists():
            entries = [cache / name for name in (cache / LISTING).read_text().split()]
        else:  # format 1 has no list
            entries = sorted(path for path in cache.glob("*.npy") if len(path.suffixes) == 1)
        return cls(cache.name, list(filter(_is_saved, entries)))

    def training_part(self) -> "Domain":
        """Without the first twentieth, which is held out for validation."""
        return Domain(self.name, self.entries[min(VALIDATED, len(self) // 20) :])

    def first(self, count: int) -> "Domain":
        return Domain(self.name, self.entries[:count])

    def largest(self, count: int) -> "Domain":
        """The pictures with the most pixels, in their usual order."""
        by_size = sorted(self.entries, key=lambda entry: -entry.stat().st_size)
        return Domain(self.name, sorted(by_size[:count]))

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Pixels]:
        return map(self.picture, range(len(self)))

    def digest(self, index: int) -> str:
        return self.entries[index].stem

    def picture(self, index: int) -> Pixels:
        return _load(self.entries[index])

    def has_labels(self, index: int) -> bool:
        return _is_saved(self._labels_path(index))

    def labels(self, index: int) -> Pixels:
        """The planes that `labels.py` describes, at the picture's size."""
        return _load(self._labels_path(index))

    def save_labels(self, index: int, labels: Pixels) -> None:
        _save(self._labels_path(index), labels)

    def _labels_path(self, index: int) -> Path:
        return self.entries[index].with_suffix(f".{self.labelling}.npy")


class Folders(NamedTuple):
    source: Domain
    target: Domain
    others: Domain | None = None  # pictures with no subject

    def by_letter(self, direction: str) -> dict[str, Domain]:
        return {direction[0]: self.source, direction[-1]: self.target}
