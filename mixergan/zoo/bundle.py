"""A bundle: the folder that holds one model's networks, its manifest and its card."""

import hashlib
import json
import re
from collections.abc import Mapping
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

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def card_bytes(folder: Path, name: str) -> bytes:
    """The card in the folder, or a blank one."""
    card = folder / CARD
    return card.read_bytes() if card.exists() else new_card(name).encode()


def read_card(folder: Path, name: str) -> str:
    """For changing or publishing it, where a wrong guess at its encoding would garble it."""
    try:
        return card_bytes(folder, name).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise BundleError(
            f"The model card {folder / CARD} is not UTF-8. Save it as that."
        ) from None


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

    def is_intact(self) -> bool:
        try:
            return bool(self.read_networks())
        except BundleError:
            return False

    def read_files(self) -> dict[str, bytes]:
        """A verified copy of the bundle, by file name. The manifest comes last."""
        manifest = f"{self.manifest.model_dump_json(indent=2)}\n".encode()
        networks = {NETWORK_FILES[stage]: graph for stage, graph in self.read_networks().items()}
        return {CARD: card_bytes(self.folder, self.name), **networks, MANIFEST: manifest}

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
