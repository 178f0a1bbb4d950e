"""Writes a generator as a bundle, once its ONNX graph has been shown to agree with torch."""

import hashlib
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels, Shape, resize
from mixergan.nn import build_generator
from mixergan.runtime.cpu import CpuEngine
from mixergan.training.metrics import pixel_change
from mixergan.training.onnx_weights import OnBytes, to_onnx
from mixergan.training.recipe import Direction, working_shapes
from mixergan.training.run import Checkpoint, Run
from mixergan.zoo.bundle import Bundle, read_card
from mixergan.zoo.card import with_section
from mixergan.zoo.manifest import Architecture, Manifest

MOST_DIFFERENCE = 2  # between ONNX and torch in any pixel, in 0 to 255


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
    samples = run.load_samples(direction)
    return export(
        generator, recipe.architecture, recipe.image_size, folder, origin, details, samples
    )


def export(
    generator: nn.Module,
    architecture: Architecture,
    image_size: int,
    folder: Path,
    origin: str,
    recipe: dict[str, Any],
    samples: list[Pixels],
) -> Bundle:
    """Reduced precision is allowed only if there are real `samples` to measure it on."""
    generator = generator.half().float().eval()  # check the weights as they will be stored
    if not all(weight.isfinite().all() for weight in generator.parameters()):
        raise TrainingError("The generator has weights that are NaN or too large for float16.")
    shapes = working_shapes(architecture, image_size)
    model = to_onnx(generator, shapes)

    exact = CpuEngine(model, shapes[0], bfloat16=False)
    blotches = np.random.default_rng(0).integers(256, size=(2, 24, 24, 3), dtype=np.uint8)
    pictures = [*samples, *blotches]
    check_parity(generator, exact, stack(pictures[:1], shapes[0]))
    check_parity(generator, exact, stack(pictures[-3:], shapes[-1]))

    psnr = {}
    reduced = CpuEngine(model, shapes[0], bfloat16=True)
    if samples and reduced.precision != exact.precision:
        batches = stack(samples, shapes[0])[:, None]
        errors = [pixel_change(exact.run(batch), reduced.run(batch)) for batch in batches]
        mean_square = max(float(np.square(errors, dtype=float).mean()), 1e-4)
        psnr[reduced.precision] = round(10 * math.log10(255**2 / mean_square), 1)

    manifest = Manifest(
        architecture=architecture,
        working_shapes=shapes,
        sha256=hashlib.sha256(model).hexdigest(),
        recipe=recipe,
        psnr=psnr,
    )
    about = f"A `{architecture.name}` generator that works at {image_size} px."
    card = with_section(read_card(folder, folder.name), "Origin", f"{about} {origin}")
    card = with_section(card, "Scores", "None yet. `mixergan evaluate --record` puts them here.")
    return Bundle.write(folder, manifest, model, card)


def stack(pictures: list[Pixels], shape: Shape) -> Pixels:
    return np.stack([resize(picture, shape) for picture in pictures])


@torch.no_grad()
def check_parity(generator: nn.Module, engine: CpuEngine, batch: Pixels) -> None:
    expected = OnBytes(generator)(torch.from_numpy(batch)).numpy()
    if (difference := pixel_change(expected, engine.run(batch)).max()) > MOST_DIFFERENCE:
        raise TrainingError(
            f"The ONNX graph differs from torch by {difference} in 255 on a batch of shape "
            f"{batch.shape}, so no bundle was written."
        )
