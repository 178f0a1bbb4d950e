"""A folder of pictures, decoded once into a cache on disk so that none has to stay in memory."""

import hashlib
import io
import logging
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mixergan.errors import ImageError, TrainingError, UnsupportedImage
from mixergan.files import walk, write_atomically
from mixergan.imaging import Limits, Pixels, read, resize
from mixergan.settings import load_settings

log = logging.getLogger(__name__)

MOST_HELD_OUT = 48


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


def _is_saved(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0  # a power cut can leave it empty


class Domain:
    def __init__(self, name: str, entries: list[Path]) -> None:
        self.name, self.entries = name, entries

    @classmethod
    def prepare(cls, folder: Path, cache: Path, image_size: int) -> "Domain":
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
                scale = min(1, 1.25 * image_size / math.sqrt(height * width))  # room to zoom in
                _save(entry, resize(pixels, (math.ceil(height * scale), math.ceil(width * scale))))
            return entry

        files = walk(folder)
        with ThreadPoolExecutor(4) as pool:
            entries = [entry for entry in pool.map(add, files) if entry]
        report_count(folder, len(entries), len(files))
        return cls(folder.name, sorted(set(entries)))

    @staticmethod
    def entries_in(cache: Path) -> list[Path]:
        return sorted(p for p in cache.glob("*.npy") if len(p.suffixes) == 1 and _is_saved(p))

    def split(self) -> tuple["Domain", "Domain"]:
        """Training and validation pictures. A handful of pictures has to serve as both."""
        held_out = min(MOST_HELD_OUT, len(self) // 20)
        if held_out < 2:
            return self, self
        return (
            Domain(self.name, self.entries[held_out:]),
            Domain(self.name, self.entries[:held_out]),
        )

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Pixels]:
        return map(self.picture, range(len(self)))

    def picture(self, index: int) -> Pixels:
        return np.load(self.entries[index])

    def has_mask(self, index: int) -> bool:
        return _is_saved(self._mask_path(index))

    def mask(self, index: int) -> Pixels:
        return np.load(self._mask_path(index))

    def save_mask(self, index: int, mask: Pixels) -> None:
        _save(self._mask_path(index), mask)

    def _mask_path(self, index: int) -> Path:
        return self.entries[index].with_suffix(".mask.npy")
