"""What a run trains, and how. Light to import: nothing here needs torch."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from mixergan.errors import OptionError, validated
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Architecture, Stage

Direction = Literal["AtoB", "BtoA"]
Scope = Literal["auto", "subject", "whole", "style"]

GENERATOR_OPTIONS = {
    "mixergan-lite": ("depth",),
    "mixergan": ("depth", "width", "patch_size", "image_size"),
    "resnet": ("depth", "width"),
}


LENGTHS = ("steps", "minutes", "finder_steps", "detail_steps")
SHARES: dict[Stage, float] = {"finder": 0.3, "painter": 1, "detail": 0.25}  # of a run's length
CLOSE_UP = 1.5  # times the image size: that at which `close_ups` paints a large subject

Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """A field with a description is also a flag of `mixergan train`."""

    name: str
    objective: Literal["edit", "cycle"]
    architecture: Architecture
    direction: Direction = Field("AtoB", description="default: AtoB, or that of --from's model")
    scope: Scope = Field("auto", description="a subject, the whole picture, or its style of paint")
    steps: int | None = Field(None, gt=0, description="how many steps the painter trains for")
    minutes: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="how long to train for, instead of --steps"
    )
    finder_steps: int | None = Field(
        None, ge=0, description="default: a share of the run; 0 keeps that of --from's model"
    )
    detail_steps: int | None = Field(
        None, ge=0, description="default: a share of the run; 0 trains none"
    )
    image_size: int = Field(256, ge=64, le=1024, multiple_of=16, description="default: 256")
    batch_size: int = Field(gt=0, description="pictures a step in each process")
    learning_rate: float = Field(gt=0, allow_inf_nan=False, description="the painter's")
    hold: float  # the share of the run before the learning rate starts to fall
    averaging: float = 0.995
    identity_steps: int = 0  # for how long the cycle objective has an identity loss
    warmup_steps: int = 1000  # a model that changes nothing after this many has collapsed
    minibatch_discrimination: bool = Field(False, description="add the paper's discriminator layer")
    dino: bool = False  # whether the painter's discriminator looks through DINOv2 too
    cuda_graphs: bool = False  # whether a GPU replays each step from a recording
    loss_weights: dict[str, Weight]
    close_ups: bool = Field(
        False, description=f"paint a large subject at {CLOSE_UP} times the size: sharper, slower"
    )
    outlines: int = Field(
        1000, gt=0, description="the most pictures of a folder to find subjects in, largest first"
    )
    recolour: float = Field(
        0.25,
        ge=0,
        le=1,
        description="the share of sources shown in unusual colours; 0 if colour tells them apart",
    )
    start_from: str | None = None
    reverse: str | None = None  # a model for the opposite direction, whose work it learns to undo
    seed: int = Field(0, ge=0, description="default: 0")

    @model_validator(mode="after")
    def _check(self) -> Self:
        options = self.architecture.options
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("give either steps or minutes")
        if self.scope == "style" and self.objective == "cycle":
            raise ValueError("the style scope needs the fast or the thorough recipe")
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

    @property
    def subject_sizes(self) -> list[int]:
        """The sizes at which a subject is painted, smallest first."""
        zooms = (1, CLOSE_UP) if self.close_ups else (1,)
        return [16 * round(zoom * self.image_size / 16) for zoom in zooms]

    def painter(self, *, masked: bool) -> Architecture:
        if self.objective == "cycle":
            return self.architecture
        # A coat needs a pattern. In a whole picture the waves would show as streaks.
        options = {"waves": masked} | self.architecture.options | {"masked": masked, "gated": False}
        return Architecture(name=self.architecture.name, options=options)

    def for_stage(self, stage: Stage, stages: list[Stage]) -> Self:
        """With one stage's length. The stages with no steps of their own share the minutes."""
        own = {"finder": self.finder_steps, "detail": self.detail_steps}
        steps, minutes = own.get(stage), None
        if steps is None and self.minutes:
            sharing = sum(SHARES[other] for other in stages if own.get(other) is None)
            minutes = self.minutes * SHARES[stage] / sharing
        elif steps is None and self.steps:
            steps = math.ceil(self.steps * SHARES[stage])
        return self.model_copy(update={"steps": steps, "minutes": minutes})

    def progress(self, step: int, seconds: float) -> float:
        if self.minutes:
            return seconds / (60 * self.minutes)
        return step / self.steps if self.steps else 1

    def learning_rate_factor(self, progress: float) -> float:
        return min(1.0, (1 - progress) / (1 - self.hold))


# `edges` is in neither paper. It makes a short run sharper.
CYCLE_WEIGHTS = {"adversarial": 1, "discriminator": 1, "cycle": 10, "identity": 5, "edges": 0}

RECIPES: dict[str, dict[str, Any]] = {
    "fast": {
        "objective": "edit",
        "architecture": "mixergan-lite",
        "batch_size": 4,
        "steps": 12_000,
        "learning_rate": 2e-3,
        "hold": 0.4,
        "loss_weights": {
            "adversarial": 0.4,
            "discriminator": 1,
            "range": 10,
            "undoing": 3,
            # A subject's painter.
            "shading": 0.4,
            "marks": 1,
            "contrast": 12,
            "tone": 4,
            "ghost": 0,  # only for an old coat with a pattern: it would also fade eyes and straps
            "rim": 0,  # only for a new coat with no pattern: stripes have to run to the outline
            "blotches": 0,  # likewise
            # A whole picture's painter.
            "invention": 0.15,
            "structure": 1,
            "palette": 2,
            "streaks": 30,
            "bars": 0,  # only for a painter that draws long coloured streaks despite `streaks`
            "evenness": 0,  # only if a pixel's colour says enough about what it should become
            "borders": 2,
            "bystanders": 2,
            # A style's painter has these too.
            "colour": 1.5,
            "spots": 25,
            # The finder.
            "outline": 1,
            "people": 0.2,
            "presence": 0.3,
            "drift": 0,  # above 0, the pretrained trunk learns too, and this holds it back
            "eyes": 1,  # only if the subject turns out to have them
            "muzzles": 0,  # only for a new animal whose muzzle is dark and bare, as a zebra's is
            "seams": 0,  # above 0, subjects that overlap are told apart, and painted one by one
            # The detail network.
            "texture": 0.16,
            "restoration": 8,
            "crispness": 8,
            "faithfulness": 8,
            "weave": 10,
        },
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
        "loss_weights": CYCLE_WEIGHTS,
    },
    "cyclegan": {
        "objective": "cycle",
        "architecture": "resnet",
        "batch_size": 1,
        "steps": 200_000,
        "learning_rate": 2e-4,
        "hold": 0.5,
        "identity_steps": 10**9,
        "loss_weights": CYCLE_WEIGHTS,
    },
}
RECIPES["thorough"] = RECIPES["fast"] | {
    "batch_size": 16,
    "averaging": 0.998,
    "dino": True,
    "cuda_graphs": True,
}


def make_recipe(
    name: str, *, base: Bundle | None = None, reverse: Bundle | None = None, **changes: Any
) -> Recipe:
    """The named recipe with some fields changed. `base` is a model to fine-tune."""
    fields: dict[str, Any] = (
        RECIPES[name] | ({"steps": None} if "minutes" in changes else {}) | changes
    )
    weights = RECIPES[name]["loss_weights"]
    if unknown := fields["loss_weights"].keys() - weights.keys():
        raise OptionError(f"There is no loss {min(unknown)!r}. Choose from {', '.join(weights)}.")
    fields["loss_weights"] = weights | fields["loss_weights"]
    generator = fields["architecture"]
    sizes = fields.keys() & {"depth", "width", "patch_size"}
    options = {key: fields.pop(key) for key in sorted(sizes)}
    if unknown := options.keys() - GENERATOR_OPTIONS[generator]:
        raise OptionError(f"The {generator} generator has no {' or '.join(sorted(unknown))}.")
    if reverse:
        if fields["objective"] != "edit" or fields.get("scope") == "style":
            raise OptionError("--reverse needs the fast or the thorough recipe, and no style.")
        fields["reverse"] = reverse.name
    if base:
        start, fields["start_from"] = base.manifest.architecture, base.name
        if start.name != generator:
            fits = [key for key, recipe in RECIPES.items() if recipe["architecture"] == start.name]
            how = f"is fine-tuned by --recipe {fits[0]}" if fits else "cannot be fine-tuned"
            raise OptionError(f"A {start.name} model {how}.")
        size = start.options.get("image_size")
        if options or (size and fields.setdefault("image_size", size) != size):
            raise OptionError("A fine-tuned generator keeps its sizes: leave those options out.")
        options = {k: v for k, v in start.options.items() if k not in ("masked", "gated")}
        if generator == "mixergan-lite":
            options.setdefault("waves", True)
        if base.manifest.style:
            fields.setdefault("scope", "style")
    elif fields.get("scope") == "style" and generator == "mixergan-lite":
        options.setdefault("depth", 0)  # Mixer blocks would put the same motif in every painting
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


def finder_shapes(size: int) -> list[tuple[int, int]]:
    """Up to 3:2. The finder sees a panorama in parts."""
    return working_shapes(Architecture(name="finder"), size)[:5]
