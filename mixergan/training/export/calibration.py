"""Finds the ranges that int8 needs, and stores them in a graph as its plan."""

import copy
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import onnx
import torch
from torch import Tensor, nn

from mixergan.imaging import Pixels
from mixergan.runtime import int8
from mixergan.runtime.cpu import native_precisions
from mixergan.training.backbones import to_tensor
from mixergan.training.export.precision import psnr, translate
from mixergan.zoo.manifest import LEAST_PSNR

Plan = dict[str, dict[str, Any]]

MARGIN = 0.7  # in dB, for pictures other than those measured
MOST_LEFT_OUT = 5


class Method(NamedTuple):
    smallest_kernel: int = 3  # of the convolutions that take the time
    clipped: float = 1.5e-5  # the share of a channel's values that may be out of range
    evenness: float = 0.2  # steps lean to the largest, or quiet channels' weights round to zero
    headroom: float = 1  # the ranges are this many times those that the pictures need
    least_range: float = 0.01  # the narrowest range allowed, as a share of the layer's widest


# Some of a painter's channels are large only on rare pictures, so they get wider ranges than seen.
PAINTER = Method(clipped=3e-6, least_range=0.3)
DETAIL = Method(headroom=2)  # it is measured on stand-ins. Real stripes and grain are stronger
# The finder sees all kinds of thing, which stir channels that the subject leaves quiet.
FINDER = Method(smallest_kernel=1, clipped=0, evenness=0.8, headroom=1.3)
# Its first stage and seven projections make most of the noise. A search for them takes minutes.
NOISY = re.compile(r"trunk\.(0\.|(1\.1|5\.3|[1-5]\.0)\.conv_pwl)")


@torch.no_grad()
def measure_ranges(generator: nn.Module, pictures: list[Pixels], method: Method) -> Plan:
    """Not for a convolution that reads the pixels, nor one that takes each channel alone."""
    generator = copy.deepcopy(generator)
    extremes: dict[str, list[Tensor]] = defaultdict(list)
    areas: dict[str, int] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        low, high = inputs[0][0].flatten(1).aminmax(dim=1)
        extremes[name].append(torch.stack([-low, high]))
        areas[name] = inputs[0][0, 0].numel()

    for name, layer in generator.named_modules():
        mixes = isinstance(layer, nn.Conv2d) and layer.weight.shape[1] > 4
        if mixes and layer.weight.shape[2] >= method.smallest_kernel:
            layer.register_forward_pre_hook(partial(record, f"{name}.weight"))
    for picture in pictures:
        generator(to_tensor([picture]))

    plan: Plan = {}
    for name, seen in extremes.items():
        kept = max(0.7, 1 - method.clipped * areas[name])
        below, above = torch.stack(seen).quantile(kept, dim=0)
        least = method.least_range * float(above.max()) + 1e-6
        below, above = below.clamp(min=0), above.clamp(min=least)
        # 128 would be run as signed bytes, which cost a further bit where there is no VNNI.
        zero = int((255 * below / (below + above)).median().round().clamp(int(below.any()), 127))
        steps = torch.maximum(below / max(zero, 1), above / (255 - zero))
        steps *= method.headroom * (steps.max() / steps) ** method.evenness
        plan[name] = {"zero": zero, "steps": [float(f"{step:.3g}") for step in steps]}
    return plan


def with_plan(model: bytes, plan: Plan) -> bytes:
    proto = onnx.load_from_string(model)
    onnx.helper.set_model_props(proto, {int8.METADATA_KEY: json.dumps(plan, separators=(",", ":"))})
    return proto.SerializeToString()


def calibrate(generator: nn.Module, model: bytes, pictures: list[Pixels], method: Method) -> bytes:
    """The model with an int8 plan. Layers are left out of it, noisiest first, until it passes."""
    plan = measure_ranges(generator, pictures, method)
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


def calibrate_finder(finder: nn.Module, model: bytes, pictures: list[Pixels]) -> bytes:
    plan = measure_ranges(finder, pictures, FINDER)
    return with_plan(model, {name: plan[name] for name in plan if not NOISY.match(name)})
