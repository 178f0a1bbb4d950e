"""What a run trains, and how. Light to import: nothing here needs torch."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from mixergan.errors import OptionError, validated
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Architecture

Direction = Literal["AtoB", "BtoA"]
Scope = Literal["auto", "subject", "whole"]

GENERATOR_OPTIONS = {
    "mixergan-lite": ("depth",),
    "mixergan": ("depth", "width", "patch_size", "image_size"),
    "resnet": ("depth", "width"),
}


class Recipe(BaseModel, frozen=True, extra="forbid"):
    name: str
    objective: Literal["edit", "cycle"]
    architecture: Architecture
    direction: Direction = "AtoB"  # the cycle objective trains both
    scope: Scope = "auto"  # what the edit objective may change
    image_size: int = Field(256, ge=64, le=1024, multiple_of=16)
    batch_size: int = Field(gt=0)  # in each process
    steps: int | None = Field(None, gt=0)
    minutes: float | None = Field(None, gt=0, allow_inf_nan=False)
    learning_rate: float = Field(gt=0, allow_inf_nan=False)
    hold: float  # the share of the run before the learning rate starts to fall
    averaging: float = 0.995
    identity_steps: int = 0  # for how long the cycle objective has an identity loss
    warmup_steps: int = 1000  # a model that changes nothing after this many has collapsed
    minibatch_discrimination: bool = False
    start_from: str | None = None
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        options = self.architecture.options
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("give either steps or minutes")
        if options.get("depth", 0) < 0:
            raise ValueError("depth cannot be negative")
        if options.get("width", 4) < 4 or options.get("width", 4) % 4:
            raise ValueError("width must be a positive multiple of 4")
        patch = options.get("patch_size", 8)
        if self.architecture.name == "mixergan" and (patch < 1 or self.image_size % (4 * patch)):
            raise ValueError("the image size must be a multiple of 4 times the patch size")
        return self

    @property
    def directions(self) -> tuple[Direction, ...]:
        return ("AtoB", "BtoA") if self.objective == "cycle" else (self.direction,)

    def progress(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps else seconds / (60 * (self.minutes or math.inf))

    def learning_rate_factor(self, progress: float) -> float:
        return min(1.0, (1 - progress) / (1 - self.hold))


RECIPES: dict[str, dict[str, Any]] = {
    "fast": {
        "objective": "edit",
        "architecture": "mixergan-lite",
        "batch_size": 4,
        "steps": 12_000,
        "learning_rate": 2e-3,
        "hold": 0.4,
    },
    "paper": {
        "objective": "cycle",
        "architecture": "mixergan",
        "batch_size": 16,
        "steps": 20_000,
        "learning_rate": 3e-4,
        "hold": 0.4,  # the paper's 100 epochs, at about 1,300 pictures a domain
        "averaging": 0.99,
        "identity_steps": 200,  # or both generators can settle on making negatives
    },
    "cyclegan": {
        "objective": "cycle",
        "architecture": "resnet",
        "batch_size": 1,
        "steps": 200_000,
        "learning_rate": 2e-4,
        "hold": 0.5,
        "identity_steps": 10**9,
    },
}


def make_recipe(name: str, *, base: Bundle | None = None, **changes: Any) -> Recipe:
    """The named recipe with some fields changed. `base` is a model to fine-tune."""
    fields: dict[str, Any] = (
        RECIPES[name] | ({"steps": None} if "minutes" in changes else {}) | changes
    )
    generator = fields["architecture"]
    sizes = fields.keys() & {"depth", "width", "patch_size"}
    options = {key: fields.pop(key) for key in sorted(sizes)}
    if unknown := options.keys() - GENERATOR_OPTIONS[generator]:
        raise OptionError(f"The {generator} generator has no {' or '.join(sorted(unknown))}.")
    if base:
        start, fields["start_from"] = base.manifest.architecture, base.name
        if start.name != generator:
            fits = [key for key, recipe in RECIPES.items() if recipe["architecture"] == start.name]
            raise OptionError(f"A {start.name} model is fine-tuned by --recipe {''.join(fits)}.")
        size = start.options.get("image_size")
        if options or (size and fields.setdefault("image_size", size) != size):
            raise OptionError("A fine-tuned generator keeps its sizes: leave those options out.")
        options = start.options
    elif "image_size" in GENERATOR_OPTIONS[generator]:
        options["image_size"] = fields.get("image_size", 256)
    architecture = Architecture(name=generator, options=options)
    return validated(Recipe, **fields | {"name": name, "architecture": architecture})


def working_shapes(architecture: Architecture, size: int) -> list[tuple[int, int]]:
    """The (height, width) pairs that a model is served at, each of about size x size pixels."""
    shapes = [(size, size)]
    if architecture.name != "mixergan":
        for ratio in (4 / 3, 3 / 2, 16 / 9, 5 / 2, 4):
            short = max(16, 16 * round(size / math.sqrt(ratio) / 16))
            long = 16 * round(short * ratio / 16)
            shapes += [(short, long), (long, short)]
    return list(dict.fromkeys(shapes))
