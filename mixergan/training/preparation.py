"""What comes before the first step: caching and labelling the pictures, and describing the run."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from mixergan.errors import TrainingError
from mixergan.pipeline.detail import MOST_ENLARGED
from mixergan.pipeline.find import EXTRAS
from mixergan.training.data.domain import Domain, Folders
from mixergan.training.data.faces import has_eyes
from mixergan.training.data.outliner import Outliner
from mixergan.training.data.patches import has_large_subjects
from mixergan.training.data.subjects import label_people, label_subjects
from mixergan.training.hardware import Hardware
from mixergan.training.recipe import Recipe
from mixergan.training.run import Description, Run
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import STAGES, Stage


def prepare(
    run: Run,
    folders: tuple[Path, Path],
    others: Path | None,
    recipe: Recipe,
    base: Bundle | None,
    hardware: Hardware,
    command: str,
) -> tuple[Description, Folders]:
    """The source of the result is the folder that `recipe.direction` translates from."""
    old = run.description() if run.started() else None
    if old:
        recipe = run.resumed_recipe(recipe)

    # Crops need a margin. The detail network needs pictures much larger than the painter sees.
    size = recipe.image_size * (MOST_ENLARGED if recipe.objective == "edit" else 1.25)
    named = dict(zip("AB", folders, strict=True)) | ({"others": others} if others else {})
    domains = {
        name: Domain.prepare(folder, run.domain_cache(name, recipe.image_size), round(size))
        for name, folder in named.items()
    }
    names = "/".join(" ".join(entry.stem for entry in d.entries) for d in domains.values())
    data = hashlib.sha256(names.encode()).hexdigest()
    if old and old.data != data:
        raise TrainingError(
            f"{run.folder} was started with other pictures. To go on with these, export it and "
            "train --from that model in another --out."
        )

    way = recipe.direction
    pictures = Folders(domains[way[0]], domains[way[-1]], domains.get("others"))
    labelled = None
    if recipe.objective == "edit":
        scope = old.scope if old else recipe.scope
        outliner = Outliner(hardware)
        labelled = label_subjects(pictures, scope, outliner, recipe.outlines)
        if pictures.others:
            label_people(pictures.others, outliner, recipe.outlines)
    pictures = labelled or pictures

    parts = old.finder_options if old else parts_to_find(recipe, labelled, base, hardware)
    description = Description(
        recipe=recipe,
        command=command,
        data=data,
        masks=labelled is not None,
        eyes="eyes" in parts,
        muzzles="muzzles" in parts,
        seams="seams" in parts,
        stages=choose_stages(recipe, labelled, base),
        hardware=str(hardware),
    )
    if hardware.leads:
        if not old:
            run.forget_weights()
        for domain in pictures[:2]:
            domain.remember()
        run.describe(description)
    return description, pictures


def parts_to_find(
    recipe: Recipe, labelled: Folders | None, base: Bundle | None, hardware: Hardware
) -> Collection[str]:
    """A finder that is kept stays as it is. One that is trained learns eyes if there are any."""
    if labelled is None:
        return []
    if recipe.finder_steps == 0:
        return base.manifest.finder.architecture.options if base and base.manifest.finder else []
    parts = {name for name in EXTRAS if recipe.loss_weights[name]}
    if "eyes" in parts and not has_eyes(labelled.source, hardware.device):
        parts.remove("eyes")
    if "muzzles" in parts and "eyes" not in parts:
        raise TrainingError(
            "A finder learns muzzles only along with eyes. Either the eyes loss is 0, or too few "
            f"pictures in {labelled.source.name} show an eye."
        )
    return parts


def choose_stages(recipe: Recipe, labelled: Folders | None, base: Bundle | None) -> list[Stage]:
    """A network that cannot or need not be trained is kept from the `base`, if that has it."""
    if labelled is None:
        return ["painter"]
    kept = base.manifest.networks if base else {}
    if recipe.finder_steps == 0 and "finder" not in kept:
        raise TrainingError("A subject model needs a finder: give --finder-steps above 0.")
    detailed = recipe.detail_steps != 0 and has_large_subjects(labelled, recipe.subject_sizes[-1])
    return [stage for stage in STAGES if stage != "detail" or detailed or stage in kept]
