"""The CPU engine, on OpenVINO."""

import sys
import threading
from functools import cache

import numpy as np

from mixergan.errors import BundleError
from mixergan.imaging import Pixels, Shape

# Importing OpenVINO's model converter sends an analytics event, and the runtime works without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402


@cache
def core() -> ov.Core:
    return ov.Core()


class CpuEngine:
    """Compiles the graph once for each shape that it meets: fixed shapes run faster."""

    device = "cpu"

    def __init__(self, model: bytes, shape: Shape, *, bfloat16: bool) -> None:
        native = "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precision = "bfloat16" if native and bfloat16 else "float32"
        self._requests: dict[tuple[int, ...], ov.InferRequest] = {}
        self._lock = threading.Lock()
        try:
            self._graph = core().read_model(model)
            self.run(np.zeros((1, *shape, 3), np.uint8))
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise BundleError(f"The model is not a graph that can be run: {cause}") from error

    def run(self, batch: Pixels) -> Pixels:
        with self._lock:
            if batch.shape not in self._requests:
                self._requests[batch.shape] = self._compile(batch.shape).create_infer_request()
            return self._requests[batch.shape].infer(batch, share_inputs=True)[0]

    def _compile(self, shape: tuple[int, ...]) -> ov.CompiledModel:
        graph = self._graph.clone()
        graph.reshape(list(shape))
        config = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bfloat16" else "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "ENABLE_CPU_PINNING": False,  # decoding and encoding share the cores
        }
        return core().compile_model(graph, "CPU", config)
