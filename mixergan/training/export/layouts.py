"""Recognises the generators of pytorch-CycleGAN-and-pix2pix, CUT and GAN Compression by their keys.

Each function raises ValueError with the reason, if the weights are of something else.
"""

import re

import torch
from torch import nn

from mixergan.nn import build_generator
from mixergan.nn.norms import Norm
from mixergan.training.export.checkpoints import State
from mixergan.zoo.manifest import Architecture

STATISTICS = ("running_mean", "running_var", "num_batches_tracked")
BATCH_NORM_EPSILON = 1e-5
CUT_FILTERS = {3: [1 / 4, 2 / 4, 1 / 4], 4: [1 / 4, 3 / 4, 3 / 4, 1 / 4]}  # a blur, and bilinear


def load_generator(state: State, *, picture_statistics: bool) -> tuple[nn.Module, Architecture]:
    """With `picture_statistics`, batch norms use each picture's and not those of training."""
    state = without_dropout(
        {re.sub(r"^(module\.|_orig_mod\.)+", "", k): v for k, v in state.items()}
    )
    if "model.model.0.weight" in state:
        name, options, first = "unet", unet_options(state), "model.model.0"
    elif any(re.match(r"model\.\d+\.conv_block\.", key) for key in state):
        name, options, first = "resnet", resnet_options(state), "model.1"
    else:
        raise ValueError(what_else(state))

    norm = infer_norm(state, first, picture_statistics=picture_statistics)
    options |= {} if norm == "instance" else {"norm": norm}
    architecture = Architecture(name=name, options=options)
    generator = build_generator(architecture)
    load_exactly(generator, with_fixed_norms(state) if norm == "fixed" else state)
    return generator, architecture


def without_dropout(state: State) -> State:
    """Dropout has no weights, but it pushes the second half of a residual block one place on."""
    if any(".conv_block.5." in key for key in state):
        return state
    later = re.compile(r"(?<=\.conv_block\.)[67](?=\.)")
    return {later.sub(lambda n: str(int(n[0]) - 1), key): value for key, value in state.items()}


def size(state: State, layer: str, axis: int) -> int:
    if (weight := state.get(f"{layer}.weight")) is None or weight.ndim != 4:
        raise ValueError(f"it has no convolution at {layer}. Export it to ONNX, and import that")
    return weight.shape[axis]


def check_rgb(inputs: int, outputs: int) -> None:
    if (inputs, outputs) != (3, 3):
        raise ValueError(f"it maps {inputs} channels to {outputs}, not RGB to RGB")


def unet_options(state: State) -> dict[str, object]:
    check_rgb(size(state, "model.model.0", 1), size(state, "model.model.3", 1))
    level = "model.model.1.model"
    widths = [size(state, "model.model.0", 0), size(state, f"{level}.1", 0)]
    while f"{(level := f'{level}.3.model')}.1.weight" in state:
        widths.append(size(state, f"{level}.1", 0))
    return {"widths": widths}


def resnet_options(state: State) -> dict[str, object]:
    def width(index: int, axis: int) -> int:
        return size(state, f"model.{index}", axis)

    blocks = sorted({int(n[1]) for key in state if (n := re.match(r"model\.(\d+)\.conv_b", key))})
    end = blocks[-1] + 1
    # CUT's filters are layers of their own, so each moves the layers after it one place on.
    smooth_down, smooth_up = "model.7.filt" in state, f"model.{end}.filt" in state
    ups = (
        [width(end + 1, 0), width(end + 5, 0)] if smooth_up else [width(end, 1), width(end + 3, 1)]
    )
    check_rgb(width(1, 1), width(end + 7 + 2 * smooth_up, 0))

    separable = f"model.{blocks[0]}.conv_block.1.conv.0.weight" in state
    first = "conv_block.1.conv.2" if separable else "conv_block.1"
    smooth = {"smooth_down": smooth_down, "smooth_up": smooth_up}
    return {
        "depth": len(blocks),
        "separable": separable,
        "stage_widths": [width(1, 0), width(4, 0), width(7 + smooth_down, 0), *ups],
        "inner_widths": [size(state, f"model.{block}.{first}", 0) for block in blocks],
    } | {option: True for option, is_set in smooth.items() if is_set}


def what_else(state: State) -> str:
    kernels = {key: value.shape for key, value in state.items() if value.ndim == 4}
    widths = [shape[0] for key, shape in kernels.items() if key.endswith("weight")]
    # A PatchGAN only widens, until its last layer gives one score for each patch.
    if len(widths) > 1 and widths[-1] == 1 and widths[:-1] == sorted(widths[:-1]):
        return "it is a discriminator. The generator is in a *_net_G*.pth file"
    if any(key.startswith("mlp_0.") for key in state):
        return "it holds the heads of CUT's contrastive loss. The generator is in *_net_G.pth"
    if not kernels:
        return "it has no convolutions"
    return (
        f"its layers, from {next(iter(kernels))} on, are not laid out as those of CycleGAN, "
        "pix2pix or CUT. Export it to ONNX, and import that"
    )


def infer_norm(state: State, first_layer: str, *, picture_statistics: bool) -> Norm:
    scaled = [key for key, value in state.items() if key.endswith(".weight") and value.ndim == 1]
    if not scaled:  # these projects give a convolution a bias only before an instance norm
        return "instance" if f"{first_layer}.bias" in state else "none"
    has_statistics = all(key.replace(".weight", ".running_var") in state for key in scaled)
    return "fixed" if has_statistics and not picture_statistics else "scaled-instance"


def with_fixed_norms(state: State) -> State:
    """Folds each batch norm's statistics, which might overflow float16, into its weights."""
    fixed = dict(state)
    for layer in (key.removesuffix("running_var") for key in state if key.endswith("running_var")):
        names = [layer + part for part in ("weight", "bias", "running_mean", "running_var")]
        if missing := set(names) - state.keys():
            raise ValueError(f"{min(missing)} is missing")
        weight, bias, mean, variance = (state[name].float() for name in names)
        scale = weight / (variance + BATCH_NORM_EPSILON).sqrt()
        fixed |= {names[0]: scale, names[1]: bias - mean * scale}
    return fixed


def load_exactly(generator: nn.Module, state: State) -> None:
    """Every weight has to find its place. A convolution that has no bias gets one of zero."""
    for key in (key for key in state if key.endswith(".filt")):
        taps = torch.tensor(CUT_FILTERS.get(state[key].shape[-1], [torch.nan]))
        if not (state[key].float() == taps.outer(taps)).all():
            raise ValueError(f"{key} is not one of CUT's resampling filters")
    wanted = generator.state_dict()
    given = {key: torch.zeros_like(value) for key, value in wanted.items() if key.endswith(".bias")}
    given |= {
        key: value for key, value in state.items() if not key.endswith((*STATISTICS, ".filt"))
    }
    for key in sorted(wanted.keys() | given.keys()):
        if key not in wanted or key not in given:
            raise ValueError(f"{key} is {'missing' if key in wanted else 'not expected'}")
        if wanted[key].shape != given[key].shape:
            raise ValueError(f"{key} has the unexpected shape {list(given[key].shape)}")
    generator.load_state_dict(given)
