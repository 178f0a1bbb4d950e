"""Writes a generator as a bundle, once its ONNX graph has been shown to agree with torch."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels, Shape, resize
from mixergan.nn import build_generator
from mixergan.runtime.cpu import core
from mixergan.training.export.onnx_weights import OnBytes, to_onnx
from mixergan.training.export.precision import calibrate, measure_costs
from mixergan.training.recipe import Direction, working_shapes
from mixergan.training.run import Checkpoint, Run
from mixergan.training.scoring.metrics import pixel_change
from mixergan.zoo.bundle import Bundle, read_card
from mixergan.zoo.card import with_section
from mixergan.zoo.manifest import Architecture, Manifest

MOST_DIFFERENCE = 2  # between ONNX and torch in any pixel, in 0 to 255
EXACT = {"INFERENCE_PRECISION_HINT": "f32"}
MEASURED = 96  # pictures that reduced precisions are judged on


def export_run(
    run: Run, folder: Path, *, direction: Direction | None = None, checkpoint: Checkpoint = "best"
) -> Bundle:
    description = run.description()
    recipe = description.recipe
    direction = direction or recipe.direction
    if direction not in recipe.directions:
        raise TrainingError(f"{run.folder} trained only {recipe.direction}.")
    generator = build_generator(recipe.architecture)
    generator.load_state_dict(run.load_weights(checkpoint, direction))
    notes = run.notes(checkpoint, direction)
    origin = (
        f"It was trained by\n\n    {description.command}\n\n"
        f"Direction {direction}, averaged weights at step {notes['step']}, "
        f"after {notes['seconds'] / 60:.1f} minutes on {description.hardware}."
    )
    details = recipe.model_dump(exclude={"architecture"}) | {
        "direction": direction,
        "scope": "subject" if description.masks else "whole",
        "step": notes["step"],
    }
    sources = run.cached_pictures(direction[0], 2 * MEASURED) or run.load_samples(direction)
    targets = run.cached_pictures(direction[-1], MEASURED)
    return export(
        generator, recipe.architecture, recipe.image_size, folder, origin, details, sources, targets
    )


def export(
    generator: nn.Module,
    architecture: Architecture,
    image_size: int,
    folder: Path,
    origin: str,
    recipe: dict[str, Any],
    sources: Sequence[Pixels] = (),
    targets: Sequence[Pixels] = (),
) -> Bundle:
    """Reduced precision is allowed only if there are real `sources` to measure it on."""
    generator = generator.half().float().eval()  # check the weights as they will be stored
    if not all(weight.isfinite().all() for weight in generator.parameters()):
        raise TrainingError("The generator has weights that are NaN or too large for float16.")
    shapes = working_shapes(architecture, image_size)
    model = to_onnx(generator, shapes)

    blotches = np.random.default_rng(0).integers(256, size=(2, 24, 24, 3), dtype=np.uint8)
    pictures = [*sources, *blotches]
    check_parity(generator, model, np.stack(fitted(pictures[:1], shapes[0])))
    check_parity(generator, model, np.stack(fitted(pictures[-3:], shapes[-1])))

    psnr: dict[str, float] = {}
    kid_change: dict[str, float] = {}
    if sources := fitted(sources, shapes[0]):
        # With enough pictures, the ranges come from others than those that they are judged on.
        model = calibrate(generator, model, sources[-MEASURED:])
        targets = fitted(targets, shapes[0])
        psnr, kid_change = measure_costs(generator, model, sources[:MEASURED], targets)

    manifest = Manifest(
        architecture=architecture,
        working_shapes=shapes,
        sha256=hashlib.sha256(model).hexdigest(),
        recipe=recipe,
        psnr=psnr,
        kid_change=kid_change,
    )
    about = f"A `{architecture.name}` generator that works at {image_size} px."
    card = with_section(read_card(folder, folder.name), "Origin", f"{about} {origin}")
    card = with_section(card, "Scores", "None yet. `mixergan evaluate --record` puts them here.")
    return Bundle.write(folder, manifest, model, card)


def fitted(pictures: Sequence[Pixels], shape: Shape) -> list[Pixels]:
    return [resize(picture, shape) for picture in pictures]


@torch.no_grad()
def check_parity(generator: nn.Module, model: bytes, batch: Pixels) -> None:
    expected = OnBytes(generator)(torch.from_numpy(batch)).numpy()
    compiled = core().compile_model(core().read_model(model), "CPU", EXACT)
    if (difference := pixel_change(expected, compiled(batch)[0]).max()) > MOST_DIFFERENCE:
        raise TrainingError(
            f"The ONNX graph differs from torch by {difference} in 255 on a batch of shape "
            f"{batch.shape}, so no bundle was written."
        )
