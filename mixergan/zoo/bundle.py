"""A bundle: the folder that holds one model's networks, its manifest and its card."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from mixergan.errors import BundleError, OptionError, check_format_version, explain
from mixergan.files import write_atomically
from mixergan.zoo.card import new_card
from mixergan.zoo.manifest import FORMAT_VERSION, Manifest, Stage

MANIFEST, CARD = "manifest.json", "README.md"
NETWORK_FILES: dict[Stage, str] = {
    "finder": "finder.onnx",
    "painter": "model.onnx",
    "detail": "detail.onnx",
}
FILES = CARD, *NETWORK_FILES.values(), MANIFEST  # a copy is visible once its manifest is written

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def read_card(folder: Path, name: str) -> str:
    """The folder's card, or a blank one. Its encoding is not guessed, which could garble it."""
    if not (card := folder / CARD).exists():
        return new_card(name)
    try:
        return card.read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise BundleError(f"The model card {card} is not UTF-8. Save it as that.") from None


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise OptionError(
            f"{name!r} cannot name a model. Use up to 100 letters, digits, dots, hyphens and "
            "underscores, starting with a letter or digit."
        )
    return name


@dataclass(frozen=True)
class Bundle:
    name: str
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path, name: str | None = None) -> "Bundle":
        name = name or folder.resolve().name
        try:
            fields = json.loads((folder / MANIFEST).read_bytes())
            version = fields["format_version"]
            check_format_version(f"Model {name!r}", version, FORMAT_VERSION, BundleError)
            return cls(name, folder, Manifest.model_validate(fields))
        except OSError as error:
            cause = str(error.strerror)
        except ValidationError as error:
            cause = explain(error)
        except (LookupError, TypeError):
            cause = "it gives no format_version"
        except ValueError as error:
            cause = str(error)
        raise BundleError(f"Cannot read the {MANIFEST} of model {name!r}: {cause}.")

    @classmethod
    def write(
        cls, folder: Path, manifest: Manifest, networks: Mapping[Stage, bytes], card: str
    ) -> "Bundle":
        """The manifest goes last: it is what makes the new revision visible."""
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / CARD, card.encode())
        for stage, graph in networks.items():
            write_atomically(folder / NETWORK_FILES[stage], graph)
        write_atomically(folder / MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())
        for stage in NETWORK_FILES.keys() - networks.keys():  # those of the model before
            (folder / NETWORK_FILES[stage]).unlink(missing_ok=True)
        return cls.open(folder)

    @property
    def revision(self) -> str:
        return self.manifest.revision

    def read_card(self) -> str:
        return read_card(self.folder, self.name)

    def verify(self) -> None:
        """Raises unless every network has the sha256 that the manifest gives."""
        self.read_networks()

    def is_intact(self) -> bool:
        try:
            self.verify()
        except BundleError:
            return False
        return True

    def read_network_files(self) -> dict[str, bytes]:
        """The verified networks, by file name."""
        return {NETWORK_FILES[stage]: graph for stage, graph in self.read_networks().items()}

    def read_networks(self) -> dict[Stage, bytes]:
        return {stage: self.read_network(stage) for stage in self.manifest.networks}

    def read_network(self, stage: Stage) -> bytes:
        file = NETWORK_FILES[stage]
        try:
            graph = (self.folder / file).read_bytes()
        except OSError as error:
            raise BundleError(
                f"Cannot read the {file} of {self.name!r}: {error.strerror}."
            ) from None
        if hashlib.sha256(graph).hexdigest() != self.manifest.networks[stage].sha256:
            raise BundleError(
                f"The {file} of {self.name!r} does not match the sha256 in its manifest. "
                "Export, copy or pull the model again."
            )
        return graph


def intact_bundle(folder: Path, name: str) -> Bundle | None:
    with suppress(BundleError):
        if (bundle := Bundle.open(folder, name)).is_intact():
            return bundle
    return None


def copy_bundle(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in FILES:
        if (source / file).exists():
            write_atomically(folder / file, (source / file).read_bytes())
        else:
            (folder / file).unlink(missing_ok=True)


def remove_bundle(folder: Path) -> None:
    """Any other file that the user keeps in the folder stays."""
    if folder.is_symlink():
        return folder.unlink()
    for file in reversed(FILES):
        (folder / file).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
