"""What results are called, in a folder or in a job's zip."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import PurePath, PurePosixPath
from typing import Generic, Literal, TypeVar

Format = Literal["jpeg", "png", "webp"]  # those that a caller can ask for
FileFormat = Literal[Format, "gif", "avif", "heif", "tiff", "bmp"]
AnyPath = TypeVar("AnyPath", bound=PurePath)

SUFFIXES: dict[str, FileFormat] = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "jpeg"),
    ".png": "png",
    ".apng": "png",
    ".webp": "webp",
    ".gif": "gif",
}
PICTURE_SUFFIXES = {*SUFFIXES, ".avif", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".mpo"}
HOUSEKEEPING = {".ds_store", "thumbs.db", "desktop.ini"}


def is_housekeeping(path: PurePath) -> bool:
    """Whether macOS or Windows put the file there, and not its owner."""
    name = path.name.lower()
    return "__MACOSX" in path.parts or name.startswith("._") or name in HOUSEKEEPING


def is_named_as_picture(path: PurePath) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and not is_housekeeping(path)


def safe_path(name: str) -> PurePosixPath:
    """An untrusted name, as a relative path that stays inside any folder that it is joined to."""
    name = re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", re.sub(r"^[A-Za-z]:(?=[/\\])", "", name))
    name = re.sub(r"(?<![^/\\])([A-Za-z]):", r"\1_", name)  # or Windows would see another drive
    parts = [part for part in re.split(r"[/\\]", name) if part.strip(". ")] or ["unnamed"]
    # File systems take 255 bytes. The end is kept, since it has the suffix.
    return PurePosixPath(*(part.encode()[-255:].decode(errors="ignore") for part in parts[-64:]))


def with_format(path: AnyPath, format: FileFormat) -> AnyPath:
    if SUFFIXES.get(path.suffix.lower()) == format:
        return path
    return path.with_suffix(".jpg" if format == "jpeg" else f".{format}")


class Names(Generic[AnyPath]):
    """Gives every result a name of its own, even on a file system that ignores case and accents."""

    def __init__(self, identify: Callable[[AnyPath], object] = str) -> None:
        self._identify = identify
        self._owners: dict[str, object] = {}
        self._numbered: Counter[str] = Counter()

    def _key(self, path: AnyPath) -> str:
        return unicodedata.normalize("NFC", str(self._identify(path))).casefold()

    def reserve(self, path: AnyPath, owner: object) -> bool:
        """Gives the name to `owner` if it is free. Returns whether `owner` now has it."""
        return self._owners.setdefault(self._key(path), owner) == owner

    def claim(self, path: AnyPath, owner: object) -> AnyPath:
        """Reserves the name or, if it is taken, the name with -2, -3 and so on."""
        name = path
        while not self.reserve(name, owner):
            self._numbered[key := self._key(path)] += 1
            name = path.with_stem(f"{path.stem}-{self._numbered[key] + 1}")
        return name
