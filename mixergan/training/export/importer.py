"""Reads generator checkpoints of pytorch-CycleGAN-and-pix2pix and of GAN Compression."""

import re
from pathlib import Path

from torch import nn

from mixergan.errors import TrainingError
from mixergan.nn import build_generator
from mixergan.training.export.bundles import Trained, export
from mixergan.training.export.checkpoints import State, read_checkpoint
from mixergan.training.recipe import working_shapes
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import Architecture

STALE = ("running_mean", "running_var", "num_batches_tracked")  # instance norms never use them
FIRST_BLOCK = 10  # its index in the generator's sequence of layers


def tidy(state: State) -> State:
    """The same weights under the keys of a generator without DataParallel or dropout."""
    tidied = {}
    for key, value in state.items():
        if not key.endswith(STALE):
            key = re.sub(r"^(module\.)+", "", key)
            tidied[key] = value
    if not any(".conv_block.5." in key for key in tidied):  # dropout pushes it one place on
        tidied = {k.replace(".conv_block.6.", ".conv_block.5."): v for k, v in tidied.items()}
    return tidied


def infer_architecture(state: State) -> Architecture:
    """Raises ValueError with the reason, if these are not the weights of such a generator."""
    depth = len({key.split(".")[1] for key in state if ".conv_block." in key})
    if any(key.startswith("model.model.") for key in state):
        raise ValueError("it is a U-Net generator, and only ResNet generators can be imported")
    if not depth and "model.0.weight" in state:
        raise ValueError("it looks like a discriminator; the generator is in a *_net_G*.pth file")
    if not depth:
        raise ValueError("it has no residual blocks under the key 'model'")
    if "model.2.weight" in state:
        raise ValueError(
            "it uses batch normalisation, and only instance normalisation is supported"
        )

    def size(layer: str, axis: int) -> int:
        if (weight := state.get(f"model.{layer}.weight")) is None or weight.ndim != 4:
            raise ValueError(f"it has no convolution at model.{layer}")
        return weight.shape[axis]

    end = FIRST_BLOCK + depth
    stages = [size("1", 0), size("4", 0), size("7", 0), size(f"{end}", 1), size(f"{end + 3}", 1)]
    if (channels := (size("1", 1), size(f"{end + 7}", 0))) != (3, 3):
        raise ValueError("it maps {} channels to {}, not RGB to RGB".format(*channels))
    separable = f"model.{FIRST_BLOCK}.conv_block.1.conv.0.weight" in state
    first = "conv_block.1.conv.2" if separable else "conv_block.1"
    inner = [size(f"{block}.{first}", 0) for block in range(FIRST_BLOCK, end)]
    options = {
        "depth": depth,
        "separable": separable,
        "stage_widths": stages,
        "inner_widths": inner,
    }
    return Architecture(name="resnet", options=options)


def load_checkpoint(path: Path) -> tuple[nn.Module, Architecture]:
    state = tidy(read_checkpoint(path))
    try:
        architecture = infer_architecture(state)
        generator = build_generator(architecture)
        wanted = generator.state_dict()
        for key in sorted(wanted.keys() | state.keys()):
            if key not in wanted or key not in state:
                raise ValueError(f"{key} is {'missing' if key in wanted else 'not expected'}")
            if wanted[key].shape != state[key].shape:
                raise ValueError(f"{key} has the unexpected shape {list(state[key].shape)}")
    except ValueError as reason:
        raise TrainingError(f"Cannot import {path}: {reason}.") from None
    generator.load_state_dict(state)
    return generator, architecture


def import_checkpoint(path: Path, folder: Path, *, image_size: int = 256) -> Bundle:
    generator, architecture = load_checkpoint(path)
    origin = f"Imported from `{path.name}`. The licence of that checkpoint applies to this model."
    painter = Trained(generator, architecture, working_shapes(architecture, image_size))
    return export({"painter": painter}, folder, origin, {"name": "import"})
