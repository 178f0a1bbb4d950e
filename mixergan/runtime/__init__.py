"""Engines, which run a model's ONNX graph on one kind of device, and the threads that feed them."""

import logging
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple, Protocol

from mixergan.errors import DeviceError
from mixergan.imaging import Pixels, Shape
from mixergan.settings import Device, Settings

log = logging.getLogger(__name__)


class Inference(NamedTuple):
    picture: Pixels
    batch_size: int = 1  # how many pictures it was run with, itself included


class Engine(Protocol):
    device: str
    precision: str

    def run(self, picture: Pixels) -> Inference:
        """uint8 [height, width, channels] in and out. Any thread may call it."""


@cache
def count_gpus(device: Device) -> int:
    """How many GPUs models are to run on. For `auto`, logs the choice and its reason."""
    if device == "cpu":
        return 0
    from mixergan.runtime.driver import visible_gpus

    try:
        count = visible_gpus()
    except DeviceError as error:
        if device == "cuda":
            raise
        log.info("Using the CPU. %s", error)
        return 0
    log.info("Using CUDA: the driver shows %d GPU(s).", count)
    return count


def open_engine(
    model: bytes,
    shapes: Sequence[Shape],
    channels: int,
    precisions: Collection[str],
    settings: Settings,
    *,
    first_is_rare: bool,
) -> Engine:
    """`precisions` are the reduced ones that the engine may choose from.

    `first_is_rare` says that few pictures will come in the first of the `shapes`.
    """
    if gpus := count_gpus(settings.device):
        from mixergan.runtime.cuda import CudaEngine

        try:
            shape = *shapes[0], channels
            return CudaEngine(model, shape, precisions, range(gpus), settings.gpu_megabytes)
        except DeviceError as error:
            if settings.device == "cuda":
                raise
            log.warning("Using the CPU. %s", error)
    from mixergan.runtime.cpu import CpuEngine

    return CpuEngine(model, shapes, precisions, settings.cores, first_is_rare=first_is_rare)
