"""Replacing a model in the user's zoo, and undoing that."""

from pathlib import Path

from mixergan.errors import OptionError
from mixergan.zoo.bundle import (
    MANIFEST,
    Bundle,
    check_name,
    copy_bundle,
    intact_bundle,
    remove_bundle,
)
from mixergan.zoo.registry import BUNDLED, Registry


def prepare_folder(registry: Registry, name: str, *, replace_bundled: bool) -> Path:
    """The folder for a new model of this name. The model that is there goes into the history."""
    folder = registry.user_folder / check_name(name)
    if not replace_bundled and not (folder / MANIFEST).exists() and (BUNDLED / name).is_dir():
        raise OptionError(
            f"{name!r} is a bundled model, and yours would be served in its place. Choose another "
            "--name, or add --replace-bundled."
        )
    registry.history(name).note_replacement(folder)
    return folder


def roll_back(registry: Registry, model: str) -> Bundle:
    """Restores NAME's previous revision, or NAME@REVISION. The current one stays in the history."""
    name, is_pinned, _ = model.partition("@")
    if name in registry.hub_models:
        raise OptionError(f"{name!r} comes from MIXERGAN_MODELS. Name the revision you want there.")
    folder, history = registry.user_folder / name, registry.history(name)
    is_users = registry.folder(name) == folder
    current, bundled = intact_bundle(folder, name), intact_bundle(BUNDLED / name, name)
    if is_pinned:
        target = registry.bundle(model)
        target.verify()
        history.note_replacement(folder)
    elif is_users and (before := history.previous(current) or bundled):
        target = before
        if current:
            history.keep(current)
    else:
        raise OptionError(f"{name!r} has no earlier revision to go back to.")

    if target.folder.parent == BUNDLED:
        remove_bundle(folder)
    else:
        copy_bundle(target.folder, folder)
    if not is_pinned:
        history.unwind_to(target.revision)
    return target
