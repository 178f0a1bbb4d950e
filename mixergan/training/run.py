"""A training run's folder: its description, and each stage's resume state and averaged weights."""

import io
import json
from itertools import product
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from mixergan.errors import TrainingError, check_format_version, explain
from mixergan.files import write_atomically
from mixergan.imaging import Pixels
from mixergan.pipeline.find import EXTRAS
from mixergan.training.data.domain import Domain
from mixergan.training.recipe import LENGTHS, RECIPES, Direction, Recipe, Scope
from mixergan.zoo.manifest import STAGES, Architecture, Stage

FORMAT_VERSION = 6

Checkpoint = Literal["best", "last"]


class Description(BaseModel, frozen=True):
    """`run.json`."""

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    command: str
    data: str  # a digest of the pictures
    masks: bool  # whether it changes a subject, and not the whole picture
    eyes: bool = False  # whether its finder also finds the subject's eyes
    muzzles: bool = False  # and its muzzle
    seams: bool = False  # and where one subject hides another
    stages: list[Stage] = ["painter"]
    hardware: str

    @property
    def scope(self) -> Scope:
        """What `auto` turned out to mean."""
        return "subject" if self.masks else "style" if self.recipe.scope == "style" else "whole"

    @property
    def architecture(self) -> Architecture:
        """The painter's."""
        if self.format_version == 1:
            return self.recipe.architecture
        return self.recipe.painter(masked=self.masks)

    @property
    def finder_options(self) -> dict[str, bool]:
        return {name: True for name in EXTRAS if getattr(self, name)}

    def architecture_of(self, stage: Stage) -> Architecture:
        if stage == "painter":
            return self.architecture
        return Architecture(name=stage, options=self.finder_options if stage == "finder" else {})


class Checkpoints:
    """What one stage has saved."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._state = folder / "state.pt"

    def started(self) -> bool:
        """Whether there is a state to resume."""
        return self._state.exists()

    def save_state(self, state: dict[str, Any]) -> None:
        buffer = io.BytesIO()
        torch.save(state, buffer)
        write_atomically(self._state, buffer.getvalue())

    def load_state(self) -> dict[str, Any]:
        return torch.load(self._state, map_location="cpu", weights_only=True)

    def save_weights(
        self, checkpoint: Checkpoint, way: Direction, weights: dict[str, Tensor], **notes: float
    ) -> None:
        tensors = {name: tensor.cpu().contiguous() for name, tensor in weights.items()}
        data = safetensors.torch.save(tensors, {"notes": json.dumps(notes)})
        write_atomically(self._weights(checkpoint, way), data)

    def load_weights(self, checkpoint: Checkpoint, way: Direction) -> dict[str, Tensor]:
        if not self._weights(checkpoint, way).exists():
            raise TrainingError(
                f"{self.folder} has no {checkpoint} checkpoint yet. The last is saved every "
                "minute, and the painter's best from a tenth of the way."
            )
        return safetensors.torch.load_file(self._weights(checkpoint, way))

    def notes(self, checkpoint: Checkpoint, way: Direction) -> dict[str, float]:
        """When the weights were saved and how they scored; empty if there are none."""
        if not self._weights(checkpoint, way).exists():
            return {}
        with safetensors.safe_open(self._weights(checkpoint, way), "pt") as file:
            return json.loads(file.metadata()["notes"])

    def forget_weights(self) -> None:
        for checkpoint, way in product(get_args(Checkpoint), get_args(Direction)):
            self._weights(checkpoint, way).unlink(missing_ok=True)

    def save_samples(self, way: Direction, pictures: list[Pixels]) -> None:
        """A few validation inputs, for the export to check itself on."""
        data = safetensors.torch.save({"pictures": torch.from_numpy(np.stack(pictures[:16]))})
        write_atomically(self.folder / f"inputs-{way}.safetensors", data)

    def load_samples(self, way: Direction) -> list[Pixels]:
        tensors = safetensors.torch.load_file(self.folder / f"inputs-{way}.safetensors")
        return list(tensors["pictures"].numpy())

    def _weights(self, checkpoint: Checkpoint, way: Direction) -> Path:
        return self.folder / f"{checkpoint}-{way}.safetensors"


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._description = folder / "run.json"

    def checkpoints(self, stage: Stage) -> Checkpoints:
        return Checkpoints(self.folder if stage == "painter" else self.folder / stage)

    def description(self) -> Description:
        try:
            fields = json.loads(self._description.read_bytes())
            version = fields["format_version"]
            check_format_version(f"The run {self.folder}", version, FORMAT_VERSION, TrainingError)
            recipe = fields["recipe"]  # a weight that an earlier format lacks has its default
            defaults = RECIPES[recipe["name"]]["loss_weights"]
            recipe["loss_weights"] = defaults | recipe.get("loss_weights", {})
            if version == 2 and recipe["objective"] == "edit":  # every painter had them
                recipe["architecture"]["options"]["waves"] = True
            if version == 3 and recipe["loss_weights"].get("eyes") == 0:  # its default then
                recipe["loss_weights"]["eyes"] = defaults["eyes"]
            return Description.model_validate(fields)
        except ValidationError as error:
            raise TrainingError(f"{self._description} is damaged: {explain(error)}") from None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise TrainingError(f"{self.folder} is not a training run: {error}") from None

    def describe(self, description: Description) -> None:
        write_atomically(self._description, description.model_dump_json(indent=2).encode())

    def started(self) -> bool:
        return any(self.checkpoints(stage).started() for stage in STAGES)

    def resumed_recipe(self, recipe: Recipe) -> Recipe:
        """A run may be given more or less time, but nothing else about it may change."""
        old = self.description()
        if old.format_version == 1 and old.recipe.objective == "edit":
            raise TrainingError(
                f"{self.folder} was started by the fast recipe of version 0.2, which had no "
                "finder. To go on, export it and train --from that model in another --out."
            )
        if waves := old.recipe.architecture.options.get("waves"):  # no flag sets this
            options = recipe.architecture.options | {"waves": waves}
            architecture = Architecture(name=recipe.architecture.name, options=options)
            recipe = recipe.model_copy(update={"architecture": architecture})
        changed = [
            f"{key} {getattr(old.recipe, key)} (not {value})"
            for key, value in recipe
            if key not in LENGTHS and getattr(old.recipe, key) != value
        ]
        if changed:
            raise TrainingError(
                f"{self.folder} was started with {', '.join(changed)}. "
                "Repeat its command to resume it, or choose another --out."
            )
        return recipe

    def forget_weights(self) -> None:
        """A start that stopped before its first save may have been of something else."""
        for stage in STAGES:
            self.checkpoints(stage).forget_weights()

    def domain(self, letter: str) -> Domain:
        """The pictures that the run learnt from; none if the cache is gone."""
        return Domain.remembered(self.domain_cache(letter, self.description().recipe.image_size))

    def domain_cache(self, name: str, image_size: int) -> Path:
        return self.folder / "cache" / f"{name}{image_size}"
