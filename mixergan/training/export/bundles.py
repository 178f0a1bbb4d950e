"""Writes networks as a bundle, once their ONNX graphs have been shown to agree with torch."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from mixergan.errors import TrainingError
from mixergan.imaging import Pixels, Shape, resize
from mixergan.runtime.cpu import core
from mixergan.training.export.calibration import DETAIL, PAINTER, calibrate, calibrate_finder
from mixergan.training.export.onnx_weights import OnBytes, to_onnx
from mixergan.training.export.precision import measure_costs
from mixergan.training.scoring.metrics import pixel_change
from mixergan.zoo.bundle import Bundle, read_card
from mixergan.zoo.card import with_section
from mixergan.zoo.manifest import Architecture, Manifest, Stage

log = logging.getLogger(__name__)

MOST_DIFFERENCE = 2  # between ONNX and torch in any pixel, in 0 to 255
EXACT = {"INFERENCE_PRECISION_HINT": "f32"}
MEASURED = 96  # pictures that reduced precisions are judged on


class Trained(NamedTuple):
    """Reduced precision is allowed only if there are real `inputs` to measure it on."""

    network: nn.Module
    architecture: Architecture
    shapes: list[Shape]
    inputs: Sequence[Pixels] = ()
    targets: Sequence[Pixels] = ()  # what a painter's results should look like; its int8 needs them


def export(
    networks: Mapping[Stage, Trained], folder: Path, origin: str, recipe: dict[str, Any]
) -> Bundle:
    converted = {stage: convert(stage, trained) for stage, trained in networks.items()}
    graphs = {stage: graph for stage, (graph, _) in converted.items()}
    fields: dict[str, Any] = {stage: about for stage, (_, about) in converted.items()}
    is_style = recipe.get("scope") == "style"
    manifest = Manifest(**fields.pop("painter"), **fields, style=is_style, recipe=recipe)

    name, size = manifest.architecture.name, manifest.working_shapes[0][0]
    about = f"A `{name}` generator that works at {size} px."
    card = with_section(read_card(folder, folder.name), "Origin", f"{about} {origin}")
    card = with_section(card, "Scores", "None yet. `mixergan evaluate --record` puts them here.")
    return Bundle.write(folder, manifest, graphs, card)


def convert(stage: Stage, trained: Trained) -> tuple[bytes, dict[str, Any]]:
    """The ONNX graph, and what the manifest says about it."""
    network, shapes = trained.network.half().float().eval(), trained.shapes  # as it will be stored
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise TrainingError(f"The {stage} has weights that are NaN or too large for float16.")
    channels = 3 + trained.architecture.options.get("masked", False)
    log.info("Converting the %s to ONNX", stage)
    graph = to_onnx(network, shapes, channels)

    blotches = np.random.default_rng(0).integers(256, size=(2, 24, 24, channels), dtype=np.uint8)
    pictures = [*trained.inputs, *blotches]
    check_parity(network, graph, np.stack(fitted(pictures[:1], shapes[0])))
    check_parity(network, graph, np.stack(fitted(pictures[-3:], shapes[-1])))

    about: dict[str, Any] = {"architecture": trained.architecture, "working_shapes": shapes}
    if inputs := fitted(trained.inputs, shapes[0]):
        log.info("Measuring the %s in reduced precision on %d pictures", stage, len(inputs))
        if targets := fitted(trained.targets, shapes[0]):
            # With enough pictures, the ranges come from others than those that they are judged on.
            graph = calibrate(network, graph, inputs[-MEASURED:], PAINTER)
        elif stage == "detail":
            graph = calibrate(network, graph, inputs, DETAIL)
        elif stage == "finder":
            graph = calibrate_finder(network, graph, inputs)
        about["psnr"], about["kid_change"] = measure_costs(
            network, graph, inputs[:MEASURED], targets
        )
    return graph, about | {"sha256": hashlib.sha256(graph).hexdigest()}


def fitted(pictures: Sequence[Pixels], shape: Shape) -> list[Pixels]:
    return [resize(picture, shape) for picture in pictures]


@torch.no_grad()
def check_parity(network: nn.Module, graph: bytes, batch: Pixels) -> None:
    expected = OnBytes(network)(torch.from_numpy(batch)).numpy()
    compiled = core().compile_model(core().read_model(graph), "CPU", EXACT)
    if (difference := pixel_change(expected, compiled(batch)[0]).max()) > MOST_DIFFERENCE:
        raise TrainingError(
            f"The ONNX graph differs from torch by {difference} in 255 on a batch of shape "
            f"{batch.shape}, so no bundle was written."
        )
