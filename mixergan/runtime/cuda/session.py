"""One graph at one batch shape, on onnxruntime-gpu."""

import contextlib
import io
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mixergan.errors import DeviceError
from mixergan.imaging import Pixels
from mixergan.runtime.driver import INSTALL
from mixergan.runtime.specialise import specialise

PROVIDER = "CUDAExecutionProvider"
SETTLING_RUNS = 2  # for its memory to stop growing, which it may not do during a recording
CAPTURE_RUNS = 3  # onnxruntime records its CUDA graph once it has seen a few plain runs


@cache
def load_onnxruntime() -> tuple[Any, str]:
    """The module, and what it had to say about CUDA libraries that it could not load."""
    import onnxruntime

    if PROVIDER not in onnxruntime.get_available_providers():
        raise DeviceError(INSTALL)
    onnxruntime.set_default_logger_severity(4)  # its errors reach us as exceptions too
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        onnxruntime.preload_dlls()
    return onnxruntime, " ".join(printed.getvalue().split())[:300]


class Graph(NamedTuple):
    model: bytes
    half: bool
    channels_last: bool = False  # onnxruntime's NHWC kernels, which `benchmarks.gpu` times

    def cuda_options(self) -> dict[str, object]:
        return {
            "enable_cuda_graph": 1,
            "arena_extend_strategy": "kSameAsRequested",
            "cudnn_conv_algo_search": "HEURISTIC",
            # Off, it bars tensor cores from float16 convolutions too. In a float32 graph it would
            # be a reduced precision that no export has measured.
            "use_tf32": int(self.half),
            "prefer_nhwc": int(self.channels_last),
            "fuse_conv_bias": int(self.channels_last),
        }


class Session:
    """A graph for one batch shape, bound to buffers that never move, as a CUDA graph needs."""

    def __init__(self, graph: Graph, shape: tuple[int, ...], gpu: int | None) -> None:
        """With no `gpu` it runs on the CPU, which is how it is tested."""
        onnxruntime, _ = load_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # or each session would spin one for each host core
        # With a pattern it keeps its first run's memory and a planned block too. If that block
        # does not fit, it says nothing and asks again during the recording, which spoils it.
        options.enable_mem_pattern = False
        provider: tuple[str, dict[str, object]] = "CPUExecutionProvider", {}
        if gpu is not None:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            provider = PROVIDER, {"device_id": gpu, **graph.cuda_options()}
        self._session = onnxruntime.InferenceSession(
            specialise(graph.model, shape, half=graph.half),
            options,
            providers=[provider],
            enable_fallback=0,
        )
        # Without a GPU or a library it can still hand back a working session: on the CPU.
        if self._session.get_providers()[0] != provider[0]:
            raise RuntimeError("its libraries or the GPU were not found")

        place = ("cpu", 0) if gpu is None else ("cuda", gpu)
        self._input, self._output = (
            onnxruntime.OrtValue.ortvalue_from_shape_and_type(sizes, np.uint8, *place)
            for sizes in (shape, self._session.get_outputs()[0].shape)
        )
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input(self._session.get_inputs()[0].name, self._input)
        self._binding.bind_ortvalue_output(self._session.get_outputs()[0].name, self._output)
        self._load(np.zeros(shape, np.uint8))
        unrecorded = onnxruntime.RunOptions()
        unrecorded.add_run_config_entry("gpu_graph_id", "-1")
        for run_options in [unrecorded] * SETTLING_RUNS + [None] * CAPTURE_RUNS:
            self._session.run_with_iobinding(self._binding, run_options)

    def run(self, batch: Pixels) -> Pixels:
        self._load(batch)
        self._session.run_with_iobinding(self._binding)
        return self._output.numpy().copy()

    def _load(self, batch: Pixels) -> None:
        self._input.update_inplace(batch)
        self._binding.synchronize_inputs()  # the copy is on another stream than the graph
