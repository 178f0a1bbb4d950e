"""Engines, which run a model's ONNX graph on one kind of device."""

import logging
from importlib.util import find_spec
from typing import Protocol

from mixergan.errors import DeviceError
from mixergan.imaging import Pixels, Shape
from mixergan.settings import Device

log = logging.getLogger(__name__)


class Engine(Protocol):
    device: str
    precision: str

    def run(self, batch: Pixels) -> Pixels:
        """uint8 [batch, height, width, 3] in and out. Any thread may call it."""


def open_engine(model: bytes, shape: Shape, device: Device, *, bfloat16: bool) -> Engine:
    """An engine that has already translated one picture of `shape`."""
    if device == "cuda" or (device == "auto" and find_spec("onnxruntime")):
        from mixergan.runtime.cuda import CudaEngine

        try:
            return CudaEngine(model, shape)
        except DeviceError as error:
            if device == "cuda":
                raise
            log.info("Using the CPU. %s", error)
    from mixergan.runtime.cpu import CpuEngine

    return CpuEngine(model, shape, bfloat16=bfloat16)
