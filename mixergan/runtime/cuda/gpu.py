"""One GPU's sessions, for all models: their memory, and what follows when one of them fails."""

import contextlib
import logging
import re
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx.parser

from mixergan.errors import DeviceError
from mixergan.imaging import Pixels
from mixergan.runtime.batching import DeviceFull, DeviceLost
from mixergan.runtime.cuda.footprint import estimate_bytes
from mixergan.runtime.cuda.session import Graph, Session, load_onnxruntime
from mixergan.runtime.driver import REMEDY
from mixergan.runtime.scheduler import release_frames
from mixergan.runtime.specialise import specialise

log = logging.getLogger(__name__)

Key = tuple[Graph, tuple[int, ...]]  # and the batch's shape

OUT_OF_MEMORY = re.compile("out of memory|Failed to allocate|ALLOC(ATION)?_FAILED|bad_alloc")
FULL = "its memory is full"

# A GPU that cannot run this is itself at fault, and the model is not.
PROBE_MODEL = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 18]>
    probe (uint8[n, c, h, w] x) => (uint8[n, c, h, w] y) <float[1, 1, 1, 1] weight = {1}> {
        before = Cast<to = 1>(x)
        after = Conv(before, weight)
        y = Cast<to = 2>(after)
    }
""").SerializeToString()
PROBE, PROBE_INPUT = Graph(PROBE_MODEL, half=False), np.zeros((1, 1, 8, 8), np.uint8)


class Kept(NamedTuple):
    session: Session
    bytes: int


def cause_of(error: Exception) -> str:
    if OUT_OF_MEMORY.search(cause := " ".join(str(error).split())):
        return FULL
    cause = cause[max(0, cause.find("CUDA failure")) :].split(" ; ")[0]
    if missing := load_onnxruntime()[1]:
        cause += f" ({missing} The [gpu] extra installs these libraries)"
    return cause


class Gpu:
    """Keeps sessions up to a budget of bytes, which a lone one always fits."""

    def __init__(self, index: int | None, locks: list[threading.Lock], budget: float) -> None:
        """`locks` is shared by the GPUs of a process, and each adds its own."""
        self._index, self._locks, self._budget = index, locks, budget
        self._lock = threading.Lock()
        locks.append(self._lock)
        self._kept: OrderedDict[Key, Kept] = OrderedDict()  # the least recently used first
        self.has_worked = False

    def __call__(self, graph: Graph, batch: Pixels) -> Pixels:
        """Only one thread may call it. A failure is tried once more, in a new session."""
        load_onnxruntime()
        for _ in range(2):
            try:
                return self._run(graph, batch)
            except Exception as error:  # onnxruntime's exceptions have no common base
                cause = self._clear_up((graph, batch.shape), error)
                log.warning("GPU %s failed on the shape %s: %s", self._index, batch.shape, cause)
        if cause == FULL:
            raise DeviceFull(
                f"CUDA cannot run the model: {cause}. Stop other programs on the GPU, or lower "
                "--workers or MIXERGAN_GPU_MEGABYTES."
            )
        if self._is_broken():
            self.free()
            raise DeviceLost(f"CUDA cannot run the model: {cause}. {REMEDY}")
        raise DeviceError(f"CUDA cannot run the model: {cause}. Use --device cpu for this one.")

    def free(self, graph: Graph | None = None) -> None:
        """Drops that graph's sessions, or all. Any thread may call it."""
        with self._all_gpus_idle():
            for key in [key for key in self._kept if graph in (None, key[0])]:
                del self._kept[key]

    def _run(self, graph: Graph, batch: Pixels) -> Pixels:
        key = graph, batch.shape
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key].session.run(batch)
        needed = estimate_bytes(specialise(graph.model, batch.shape, half=graph.half))
        with self._all_gpus_idle():
            while self._kept and needed + sum(k.bytes for k in self._kept.values()) > self._budget:
                self._kept.popitem(last=False)
            self._kept[key] = Kept(Session(*key, self._index), needed)
            self.has_worked = True
            return self._kept[key].session.run(batch)

    def _clear_up(self, key: Key, error: Exception) -> str:
        """Frees the session that failed, and the idle ones if memory ran out. Gives the cause."""
        cause = cause_of(error)
        with self._all_gpus_idle():
            release_frames(error)  # they hold that session
            self._kept.pop(key, None)
            if cause == FULL:
                self._kept.clear()
        return cause

    def _is_broken(self) -> bool:
        try:
            self._run(PROBE, PROBE_INPUT)
        except Exception as error:
            return self._clear_up((PROBE, PROBE_INPUT.shape), error) != FULL
        return False

    @contextlib.contextmanager
    def _all_gpus_idle(self) -> Iterator[None]:
        """For making or freeing a session: any other CUDA call can spoil a graph's recording."""
        with contextlib.ExitStack() as stack:
            for lock in self._locks:
                stack.enter_context(lock)
            yield
