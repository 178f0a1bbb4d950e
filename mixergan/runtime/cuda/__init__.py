"""The CUDA engine, on onnxruntime-gpu. It runs on the GPU or not at all."""

import threading
import weakref
from collections.abc import Collection, Iterable
from functools import cache
from queue import SimpleQueue

import numpy as np

from mixergan.imaging import Pixels
from mixergan.runtime import Inference
from mixergan.runtime.batching import Batcher
from mixergan.runtime.cuda.gpu import Gpu
from mixergan.runtime.cuda.session import Graph
from mixergan.runtime.driver import gpus_lost
from mixergan.runtime.specialise import takes_batches
from mixergan.settings import GPU_MEGABYTES

STARTING = threading.Lock()  # models load on threads of their own, and must share the GPUs


class SharedGpus:
    """The GPUs of a process, which all of its models use."""

    def __init__(self, indices: tuple[int | None, ...], megabytes: float) -> None:
        locks: list[threading.Lock] = []
        self.gpus = [Gpu(index, locks, megabytes * 2**20) for index in indices]
        self.batcher = Batcher(self.gpus, on_lost=self._report_loss)
        # The garbage collector may report a graph from any thread, even one that holds the locks.
        self.unloaded: SimpleQueue[Graph] = SimpleQueue()
        threading.Thread(target=self._free_unloaded, name="gpu-memory", daemon=True).start()

    def _report_loss(self, cause: str) -> None:
        # If none has ever worked, no model depends on them, and `auto` can take the CPU instead.
        if any(gpu.has_worked for gpu in self.gpus) and not gpus_lost.done():
            gpus_lost.set_result(cause)

    def _free_unloaded(self) -> None:
        while True:
            graph = self.unloaded.get()
            for gpu in self.gpus:
                gpu.free(graph)
            del graph  # or its weights would stay in memory until the next one comes


shared_gpus = cache(SharedGpus)


class CudaEngine:
    device = "cuda"

    def __init__(
        self,
        model: bytes,
        shape: tuple[int, ...],
        precisions: Collection[str],
        gpus: Iterable[int | None],
        megabytes: float = GPU_MEGABYTES,
    ) -> None:
        self.precision = "float16" if "float16" in precisions else "float32"
        self._graph = Graph(model, half=self.precision == "float16")
        self._alone = not takes_batches(model)
        with STARTING:
            self._shared = shared_gpus(tuple(gpus), megabytes)
        weakref.finalize(self, self._shared.unloaded.put, self._graph).atexit = False
        self.run(np.zeros(shape, np.uint8))

    def run(self, picture: Pixels) -> Inference:
        return self._shared.batcher.run(self._graph, picture, alone=self._alone)
