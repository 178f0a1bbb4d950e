"""A training run's folder: its description, its resume state and its averaged weights."""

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

from mixergan.errors import TrainingError, explain
from mixergan.files import write_atomically
from mixergan.imaging import Pixels
from mixergan.training.data.domain import Domain
from mixergan.training.recipe import Direction, Recipe

FORMAT_VERSION = 1

Checkpoint = Literal["best", "last"]


class Description(BaseModel, frozen=True):
    """`run.json`."""

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    command: str
    data: str  # a digest of the pictures
    masks: bool
    hardware: str


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._description = folder / "run.json"
        self._state = folder / "state.pt"

    def description(self) -> Description:
        try:
            fields = json.loads(self._description.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise TrainingError(f"{self.folder} is from a newer release. Upgrade MixerGAN.")
            return Description.model_validate(fields)
        except ValidationError as error:
            raise TrainingError(f"{self._description} is damaged: {explain(error)}") from None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise TrainingError(f"{self.folder} is not a training run: {error}") from None

    def started(self) -> bool:
        """Whether there is a state to resume."""
        return self._state.exists()

    def check_recipe(self, recipe: Recipe) -> None:
        """A run may be given more or less time, but nothing else about it may change."""
        old = self.description().recipe
        changed = [
            f"{key} {getattr(old, key)} (not {value})"
            for key, value in recipe
            if key not in ("steps", "minutes") and getattr(old, key) != value
        ]
        if changed:
            raise TrainingError(
                f"{self.folder} was started with {', '.join(changed)}. "
                "Repeat its command to resume it, or choose another --out."
            )

    def forget_weights(self) -> None:
        """A start that stopped before its first save may have been of something else."""
        for checkpoint, way in product(get_args(Checkpoint), get_args(Direction)):
            self._weights(checkpoint, way).unlink(missing_ok=True)

    def describe(self, description: Description) -> None:
        write_atomically(self._description, description.model_dump_json(indent=2).encode())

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
                "minute, and the best from a tenth of the way."
            )
        return safetensors.torch.load_file(self._weights(checkpoint, way))

    def notes(self, checkpoint: Checkpoint, way: Direction) -> dict[str, float]:
        """When the weights were saved and how they scored; empty if there are none."""
        if not self._weights(checkpoint, way).exists():
            return {}
        with safetensors.safe_open(self._weights(checkpoint, way), "pt") as file:
            return json.loads(file.metadata()["notes"])

    def save_samples(self, way: Direction, pictures: list[Pixels]) -> None:
        """A few validation pictures, for the export to check itself on."""
        data = safetensors.torch.save({"pictures": torch.from_numpy(np.stack(pictures[:16]))})
        write_atomically(self.folder / f"inputs-{way}.safetensors", data)

    def load_samples(self, way: Direction) -> list[Pixels]:
        tensors = safetensors.torch.load_file(self.folder / f"inputs-{way}.safetensors")
        return list(tensors["pictures"].numpy())

    def cached_pictures(self, letter: str, count: int) -> list[Pixels]:
        """The first of a domain's pictures, held-out ones first; none if the cache is gone."""
        folder = self.domain_cache(letter, self.description().recipe.image_size)
        return list(Domain(letter, Domain.entries_in(folder)[:count]))

    def domain_cache(self, letter: str, image_size: int) -> Path:
        return self.folder / "cache" / f"{letter}{image_size}"

    def _weights(self, checkpoint: Checkpoint, way: Direction) -> Path:
        return self.folder / f"{checkpoint}-{way}.safetensors"
