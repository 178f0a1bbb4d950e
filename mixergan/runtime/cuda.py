"""The CUDA engine, on onnxruntime-gpu. It runs on the GPU or not at all."""

import contextlib
import io
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mixergan.errors import DeviceError
from mixergan.imaging import Pixels
from mixergan.runtime import Inference
from mixergan.runtime.batching import Batcher
from mixergan.runtime.driver import INSTALL, REMEDY

PROVIDER = "CUDAExecutionProvider"
MOST_SESSIONS = 96  # on each GPU; beyond this the least recently used is dropped
CAPTURE_RUNS = 3  # onnxruntime records its CUDA graph once it has seen a few plain runs
STARTING = threading.Lock()  # models load on threads of their own, and must share one batcher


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


class Session:
    """A graph for one batch shape, bound to buffers that never move, as a CUDA graph needs."""

    def __init__(self, graph: Graph, shape: tuple[int, ...], gpu: int | None) -> None:
        """With no `gpu` it runs on the CPU, which is how it is tested."""
        from mixergan.runtime.specialise import specialise

        onnxruntime, _ = load_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # or each session would spin one for each host core
        provider: tuple[str, dict[str, object]] = "CPUExecutionProvider", {}
        if gpu is not None:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            tuning = {"enable_cuda_graph": "1", "arena_extend_strategy": "kSameAsRequested"}
            tuning["use_tf32"] = "0"  # a reduced precision that no export has measured
            provider = PROVIDER, {"device_id": gpu, "cudnn_conv_algo_search": "HEURISTIC", **tuning}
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
        for _ in range(CAPTURE_RUNS):
            self.run(np.zeros(shape, np.uint8))

    def run(self, batch: Pixels) -> Pixels:
        self._input.update_inplace(batch)
        self._binding.synchronize_inputs()  # the copy is on another stream than the graph
        self._session.run_with_iobinding(self._binding)
        return self._output.numpy().copy()


class Gpu:
    """One device's sessions, for all models. Only its own thread calls it."""

    def __init__(self, index: int | None, locks: list[threading.Lock]) -> None:
        self._index, self._locks = index, locks
        self._lock = threading.Lock()
        locks.append(self._lock)
        self._sessions: OrderedDict[tuple[Graph, tuple[int, ...]], Session] = OrderedDict()

    def __call__(self, graph: Graph, batch: Pixels) -> Pixels:
        key = graph, batch.shape
        try:
            if key not in self._sessions:
                with contextlib.ExitStack() as stack:
                    for lock in self._locks:  # other threads' CUDA calls can spoil a recording
                        stack.enter_context(lock)
                    if len(self._sessions) >= MOST_SESSIONS:
                        self._sessions.popitem(last=False)
                    self._sessions[key] = Session(*key, self._index)
            self._sessions.move_to_end(key)
            with self._lock:
                return self._sessions[key].run(batch)
        except DeviceError:
            raise
        except Exception as error:  # onnxruntime's exceptions have no common base
            cause = " ".join(str(error).split())
            cause = cause[max(0, cause.find("CUDA failure")) :].split(" ; ")[0]
            if missing := load_onnxruntime()[1]:
                cause += f" ({missing} The [gpu] extra installs these libraries)"
            if len(batch) > 1:
                self._sessions.clear()  # most likely they have filled the memory
            raise DeviceError(f"CUDA cannot run the model: {cause}. {REMEDY}") from error


@cache
def batcher_for(indices: tuple[int | None, ...]) -> Batcher[Graph]:
    locks: list[threading.Lock] = []
    return Batcher([Gpu(index, locks) for index in indices])


class CudaEngine:
    device = "cuda"

    def __init__(
        self,
        model: bytes,
        shape: tuple[int, ...],
        precisions: Collection[str],
        gpus: Iterable[int | None],
    ) -> None:
        self.precision = "float16" if "float16" in precisions else "float32"
        self._graph = Graph(model, half=self.precision == "float16")
        with STARTING:
            self._batcher = batcher_for(tuple(gpus))
        self.run(np.zeros(shape, np.uint8))

    def run(self, picture: Pixels) -> Inference:
        return self._batcher.run(self._graph, picture)
