"""The CUDA engine, on onnxruntime-gpu. It runs on the GPU or not at all."""

import contextlib
import io
from typing import Any

import numpy as np

from mixergan.errors import DeviceError
from mixergan.imaging import Pixels, Shape

PROVIDER = "CUDAExecutionProvider"
REMEDY = "Check that `nvidia-smi` works and reports CUDA 13 or later, or use --device cpu."


def import_onnxruntime() -> Any:
    with contextlib.suppress(ImportError):
        import onnxruntime

        if PROVIDER in onnxruntime.get_available_providers():
            return onnxruntime
    raise DeviceError(
        "CUDA needs onnxruntime-gpu. Uninstall onnxruntime if it is there, and install "
        "MixerGAN with its [gpu] extra."
    )


class CudaEngine:
    device = "cuda"
    precision = "float32"

    def __init__(self, model: bytes, shape: Shape) -> None:
        onnxruntime = import_onnxruntime()
        onnxruntime.set_default_logger_severity(4)  # its errors reach us as exceptions too
        printed = io.StringIO()
        try:
            with contextlib.redirect_stdout(printed):  # it prints its failures
                onnxruntime.preload_dlls()
            provider = PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC"}
            self._session = onnxruntime.InferenceSession(
                model, providers=[provider], enable_fallback=0
            )
            # Without a GPU or a library it can still hand back a working session: on the CPU.
            if self._session.get_providers()[0] != PROVIDER:
                raise RuntimeError(printed.getvalue() or "its libraries or the GPU were not found")
            self._input = self._session.get_inputs()[0].name
            self.run(np.zeros((1, *shape, 3), np.uint8))
        except Exception as error:  # onnxruntime's exceptions have no common base
            cause = " ".join(str(error).split())
            cause = cause[max(0, cause.find("CUDA failure")) :].split(" ; ")[0]
            raise DeviceError(f"CUDA cannot run the model: {cause}. {REMEDY}") from error

    def run(self, batch: Pixels) -> Pixels:
        return self._session.run(None, {self._input: batch})[0]
