"""The networks. Everything in this package needs torch."""

from torch import nn

from mixergan.errors import TrainingError
from mixergan.nn.detail import Detail
from mixergan.nn.finder import Finder
from mixergan.nn.lite import LiteGenerator
from mixergan.nn.paper import PaperGenerator
from mixergan.nn.resnet import ResnetGenerator
from mixergan.nn.unet import UnetGenerator
from mixergan.zoo.manifest import Architecture

GENERATORS = {
    "mixergan-lite": LiteGenerator,
    "mixergan": PaperGenerator,
    "resnet": ResnetGenerator,
    "unet": UnetGenerator,
    "finder": Finder,
    "detail": Detail,
}
IMPORTED_GRAPH = "onnx"  # the architecture of a model that came as an ONNX file


def build_generator(architecture: Architecture) -> nn.Module:
    if architecture.name == IMPORTED_GRAPH:
        raise TrainingError("A model that was imported as an ONNX file has no torch module.")
    if architecture.name not in GENERATORS:
        raise TrainingError(f"This release cannot build {architecture.name!r}. Upgrade MixerGAN.")
    return GENERATORS[architecture.name](**architecture.options)
