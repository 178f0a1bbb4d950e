"""Measures what each reduced precision costs a model."""

import copy
import math
from collections.abc import Iterable

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mixergan.imaging import Pixels, Shape
from mixergan.runtime import int8
from mixergan.runtime.cpu import CpuEngine, native_precisions
from mixergan.training.export.onnx_weights import OnBytes
from mixergan.training.scoring.inception import Inception
from mixergan.training.scoring.metrics import kid, pixel_change


def psnr(exact: Iterable[Pixels], reduced: Iterable[Pixels]) -> float:
    errors = [pixel_change(*pair).astype(float) for pair in zip(exact, reduced, strict=True)]
    return 10 * math.log10(255**2 / max(float(np.square(errors).mean()), 1e-4))


def translate(model: bytes, pictures: list[Pixels], *precisions: str) -> list[Pixels]:
    shape: Shape = pictures[0].shape[0], pictures[0].shape[1]
    engine = CpuEngine(model, [shape], precisions, torch.get_num_threads())
    return [engine.run(picture).picture for picture in pictures]


def has_plan(model: bytes) -> bool:
    return any(
        note.key == int8.METADATA_KEY for note in onnx.load_from_string(model).metadata_props
    )


@torch.no_grad()
def simulate(generator: nn.Module, pictures: list[Pixels], precision: str) -> list[Pixels]:
    """For a precision that this machine lacks: the weights and each layer's output are rounded."""
    dtype, rounded = getattr(torch, precision), OnBytes(copy.deepcopy(generator))
    for weight in rounded.parameters():
        if weight.ndim > 1:  # the engines add biases in float32
            weight.copy_(weight.to(dtype))
    for layer in rounded.generator.modules():
        layer.register_forward_hook(lambda _, __, output: output.to(dtype).float())
    return [rounded(torch.tensor(picture)[None])[0].numpy() for picture in pictures]


def measure_costs(
    generator: nn.Module, model: bytes, sources: list[Pixels], targets: list[Pixels]
) -> tuple[dict[str, float], dict[str, float]]:
    """Each reduced precision's PSNR against float32, and the change that it makes to KID."""
    native = [name for name in native_precisions() if name != "int8" or has_plan(model)]
    exact = translate(model, sources)
    reduced = {name: translate(model, sources, *native[n:]) for n, name in enumerate(native)}
    for name in ("bfloat16", "float16"):
        if name not in reduced:
            reduced[name] = simulate(generator, sources, name)
    ratios = {name: round(psnr(exact, outputs), 1) for name, outputs in reduced.items()}
    if not targets:
        return ratios, {}

    inception = Inception(torch.device("cpu"))

    def features(pictures: list[Pixels]) -> Tensor:
        return torch.cat([inception(pictures[n : n + 4]) for n in range(0, len(pictures), 4)])

    real = features(targets)
    base = kid(features(exact), real)
    return ratios, {name: round(kid(features(o), real) - base, 3) for name, o in reduced.items()}
