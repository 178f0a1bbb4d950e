"""Finds models by name: on the Hub if the operator says so, in the user's folder, or bundled."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from mixergan.errors import BundleError, ModelNotFound, OptionError
from mixergan.settings import Settings
from mixergan.zoo.bundle import MANIFEST, NAME, Bundle, check_name, intact_bundle
from mixergan.zoo.history import History
from mixergan.zoo.info import ModelInfo
from mixergan.zoo.pins import Pins
from mixergan.zoo.reference import SCHEME, Reference

# A wheel has the weights inside the package, and a checkout beside it.
PACKAGE = Path(__file__).parents[1]
BUNDLED = PACKAGE / "weights" if (PACKAGE / "weights").is_dir() else PACKAGE.parent / "weights"

REVISION = re.compile(r"[0-9a-f]{12,64}")


@lru_cache(256)
def cached_join(folder: Path, *names: str) -> Path:
    """Every request looks at its model's files, and joining paths costs more than looking."""
    return folder.joinpath(*names)


def parse_hub_models(entries: list[str]) -> dict[str, Reference]:
    named = {}
    for entry in entries:
        name, _, reference = (part.strip() for part in entry.partition("="))
        if not reference.startswith(SCHEME):
            raise OptionError(f"MIXERGAN_MODELS: write {entry!r} as name=hf://owner/repo@revision.")
        named[check_name(name)] = Reference.parse(reference)
    return named


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.user_folder = settings.home / "models"
        self._history_folder = settings.home / "history"
        self.pins = Pins(settings.home.resolve() / "hub")
        self.hub_models = parse_hub_models(settings.models)

    def names(self) -> list[str]:
        manifests = [*self.user_folder.glob(f"*/{MANIFEST}"), *BUNDLED.glob(f"*/{MANIFEST}")]
        names = {manifest.parent.name for manifest in manifests} | self.hub_models.keys()
        return sorted(filter(NAME.fullmatch, names))

    def history(self, name: str) -> History:
        return History(self._history_folder, name)

    def folder(self, name: str) -> Path | None:
        """Where the model is, or None if it is still on the Hub. A name is never a path."""
        if name in self.hub_models:
            return self.pins.folder(self.hub_models[name])
        if NAME.fullmatch(name):
            for root in (self.user_folder, BUNDLED):
                if cached_join(root, name, MANIFEST).is_file():
                    return cached_join(root, name)
        raise ModelNotFound(f"There is no model {name!r}. Known models: {', '.join(self.names())}.")

    def bundle(self, name: str) -> Bundle:
        """Takes NAME, or NAME@REVISION."""
        if "@" in name:
            return self._find_revision(*name.split("@", 1))
        if name not in self.hub_models and (folder := self.folder(name)):
            return Bundle.open(folder, name)
        return self._fetch(self.hub_models[name], name)

    def locate(self, model: str | os.PathLike[str]) -> Bundle:
        """Like `bundle`, but also takes a folder or a Hub address, so it is not for requests."""
        if isinstance(model, str) and model.startswith(SCHEME):
            reference = Reference.parse(model)
            return self._fetch(reference, reference.name)
        if isinstance(model, str) and (model in self.names() or not Path(model).is_dir()):
            return self.bundle(model)
        return Bundle.open(Path(model))

    def describe(self, name: str) -> ModelInfo:
        """Describes the model as it is on disk. Only NAME@REVISION can cause a download."""
        folder = self.bundle(name).folder if "@" in name else self.folder(name)
        name = name.partition("@")[0]
        source = "bundled" if folder and folder.parent == BUNDLED else "folder"
        info = ModelInfo(name=name, source=str(self.hub_models.get(name, source)))
        try:
            return info.with_bundle(Bundle.open(folder, name)) if folder else info
        except BundleError as error:
            return info.model_copy(update={"error": str(error)})

    def _find_revision(self, name: str, prefix: str) -> Bundle:
        """Searches the current revision, the bundled one and the history."""
        current, known = self.folder(name) or self.bundle(name).folder, set()
        for folder in (current, BUNDLED / name, *self.history(name).folders()):
            with suppress(BundleError):
                bundle = Bundle.open(folder, name)
                if REVISION.fullmatch(prefix) and bundle.revision.startswith(prefix):
                    return bundle
                known.add(bundle.revision[:12])
        raise ModelNotFound(
            f"Model {name!r} has no revision {prefix!r}. Give at least the first 12 digits of one "
            f"of these: {', '.join(sorted(known))}."
        )

    def _fetch(self, reference: Reference, name: str) -> Bundle:
        folder = self.pins.folder(reference)
        if folder and (bundle := intact_bundle(folder, name)):  # a damaged one is fetched again
            return bundle
        from mixergan.zoo import hub  # its client is slow to import

        return hub.download(reference, self.pins.cache, name)
