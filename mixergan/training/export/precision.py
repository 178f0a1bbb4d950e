"""Finds the ranges that int8 needs, and measures what each reduced precision costs a model."""

import copy
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mixergan.imaging import Pixels, Shape
from mixergan.runtime import int8
from mixergan.runtime.cpu import CpuEngine, native_precisions
from mixergan.training.backbones import to_tensor
from mixergan.training.export.onnx_weights import OnBytes
from mixergan.training.scoring.inception import Inception
from mixergan.training.scoring.metrics import kid, pixel_change
from mixergan.zoo.manifest import LEAST_PSNR

Plan = dict[str, dict[str, Any]]

CLIPPED = 1.5e-5  # the share of a channel's values that may be out of range, for finer steps
EVENNESS = 0.2  # steps are drawn towards the largest, or quiet channels' weights round to zero
MARGIN = 0.7  # in dB, for pictures other than those measured
MOST_LEFT_OUT = 5


def psnr(exact: Iterable[Pixels], reduced: Iterable[Pixels]) -> float:
    errors = [pixel_change(*pair).astype(float) for pair in zip(exact, reduced, strict=True)]
    return 10 * math.log10(255**2 / max(float(np.square(errors).mean()), 1e-4))


def translate(model: bytes, pictures: list[Pixels], *precisions: str) -> list[Pixels]:
    shape: Shape = pictures[0].shape[0], pictures[0].shape[1]
    engine = CpuEngine(model, [shape], precisions, torch.get_num_threads())
    return [engine.run(picture).picture for picture in pictures]


@torch.no_grad()
def measure_ranges(generator: nn.Module, pictures: list[Pixels], headroom: float) -> Plan:
    """For the convolutions that take the time: not the 1x1 ones, nor the one that reads pixels."""
    generator = copy.deepcopy(generator)
    extremes: dict[str, list[Tensor]] = defaultdict(list)
    areas: dict[str, int] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        low, high = inputs[0][0].flatten(1).aminmax(dim=1)
        extremes[name].append(torch.stack([-low, high]))
        areas[name] = inputs[0][0, 0].numel()

    for name, layer in generator.named_modules():
        if isinstance(layer, nn.Conv2d) and layer.weight.shape[1] > 4 and layer.weight.shape[2] > 1:
            layer.register_forward_pre_hook(partial(record, f"{name}.weight"))
    for picture in pictures:
        generator(to_tensor([picture]))

    plan: Plan = {}
    for name, seen in extremes.items():
        below, above = torch.stack(seen).quantile(max(0.7, 1 - CLIPPED * areas[name]), dim=0)
        below, above = below.clamp(min=0), above.clamp(min=0.01 * float(above.max()) + 1e-6)
        # 128 would be run as signed bytes, which cost a further bit where there is no VNNI.
        zero = int((255 * below / (below + above)).median().round().clamp(1, 127))
        steps = torch.maximum(below / zero, above / (255 - zero))
        steps *= headroom * (steps.max() / steps) ** EVENNESS
        plan[name] = {"zero": zero, "steps": [float(f"{step:.3g}") for step in steps]}
    return plan


def with_plan(model: bytes, plan: Plan) -> bytes:
    proto = onnx.load_from_string(model)
    onnx.helper.set_model_props(proto, {int8.METADATA_KEY: json.dumps(plan, separators=(",", ":"))})
    return proto.SerializeToString()


def has_plan(model: bytes) -> bool:
    return any(
        note.key == int8.METADATA_KEY for note in onnx.load_from_string(model).metadata_props
    )


def calibrate(generator: nn.Module, model: bytes, pictures: list[Pixels], headroom: float) -> bytes:
    """The model with an int8 plan. Layers are left out of it, noisiest first, until it passes.

    The plan's ranges are `headroom` times those that the pictures need.
    """
    plan = measure_ranges(generator, pictures, headroom)
    trial = pictures[:32]
    exact = translate(model, trial)

    def fidelity(layers: Iterable[str]) -> float:
        planned = with_plan(model, {name: plan[name] for name in layers})
        return psnr(exact, translate(planned, trial, *native_precisions()))

    if fidelity(plan) < LEAST_PSNR + MARGIN:
        for name in sorted(plan, key=lambda name: fidelity([name]))[:MOST_LEFT_OUT]:
            del plan[name]
            if fidelity(plan) >= LEAST_PSNR + MARGIN:
                break
    return with_plan(model, plan)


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
