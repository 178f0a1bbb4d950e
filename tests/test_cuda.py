"""All of the CUDA engine that needs no GPU: its sessions are put on onnxruntime's CPU provider."""

import threading
import weakref
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, repeat
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from mixergan.errors import DeviceError
from mixergan.runtime import batching, cuda
from mixergan.runtime.batching import SIZES, TRIALS, Batcher, choose_size
from mixergan.runtime.cpu import CpuEngine
from mixergan.runtime.cuda import gpu
from mixergan.runtime.cuda.session import Session
from mixergan.runtime.specialise import specialise, takes_batches
from mixergan.zoo.bundle import Bundle
from tests.support import ROOT, difference, horse, wait_until

onnxruntime = pytest.importorskip("onnxruntime")
FLOAT16 = onnx.TensorProto.FLOAT16


@pytest.fixture(scope="module")
def painter():
    return Bundle.open(ROOT / "weights" / "summer2winter").read_network("painter")


def test_only_the_finder_stays_in_float32(translator):
    networks = translator.bundle.manifest.networks
    assert all("float16" in about.psnr for about in networks.values())
    assert [s for s, about in networks.items() if "float16" not in about.precisions] == ["finder"]


@pytest.mark.parametrize(("precision", "most"), [("float32", 0.01), ("float16", 0.5)])
def test_it_agrees_with_the_cpu_engine(precision, most, translator):
    for stage, network in translator.pipeline.networks.items():
        graph, shapes = translator.bundle.read_network(stage), network.shapes
        exact = CpuEngine(graph, shapes, (), 2)
        engine = cuda.CudaEngine(graph, (*shapes[0], network.channels), {precision}, [None, None])
        assert engine.precision == precision
        photos = [horse(shapes[n % 2 * -1][::-1]).convert("RGBA").rotate(5 * n) for n in range(8)]
        pictures = [np.asarray(photo)[..., : network.channels].copy() for photo in photos]
        with ThreadPoolExecutor(8) as pool:
            for picture, result in zip(pictures, pool.map(engine.run, pictures), strict=True):
                assert (
                    np.square(difference(result.picture, exact.run(picture).picture)).mean() < most
                )


def test_a_result_does_not_depend_on_its_batch_mates(painter):
    session = Session(cuda.Graph(painter, half=False), (4, 64, 64, 3), None)
    batch = np.stack([horse((64, 64)).rotate(30 * n) for n in range(4)])
    first = session.run(batch)
    batch[1:] = 255
    second = session.run(batch)
    assert np.array_equal(first[0], second[0]) and not np.array_equal(first[1], second[1])


def test_a_specialised_graph_leaves_no_arithmetic_on_sizes_and_convolves_in_float16(
    translator, tmp_path
):
    for stage, network in translator.pipeline.networks.items():
        shape = 4, *network.shapes[-1], network.channels
        model = specialise(translator.bundle.read_network(stage), shape, half=True)
        graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(model), True, True).graph
        types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
        assert {types[n.output[0]] for n in graph.node if n.op_type == "Conv"} == {FLOAT16}
        assert FLOAT16 not in {types[n.output[0]] for n in graph.node if n.op_type == "Sin"}

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(tmp_path / "folded.onnx")
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        left = {node.op_type for node in onnx.load(tmp_path / "folded.onnx").graph.node}
        assert not left & {"Shape", "Range", "Sin", "Cos", "Gather"}


def test_a_gpu_that_is_not_there_is_never_replaced_by_the_cpu(painter):
    with pytest.raises(DeviceError, match="CUDA cannot run the model"):
        cuda.CudaEngine(painter, (64, 64, 3), (), [999])


def test_a_model_that_cannot_run_does_not_take_the_gpu_out_of_use(painter):
    engine = cuda.CudaEngine(painter, (64, 64, 3), (), [None])
    with pytest.raises(DeviceError, match="Use --device cpu for this one"):
        engine.run(np.zeros((50, 50, 3), np.uint8))  # its sides have to be multiples of 16
    assert engine.run(np.zeros((64, 64, 3), np.uint8)).picture.shape == (64, 64, 3)


@pytest.fixture
def fake(monkeypatch):
    class Fake:
        """A session of 10 bytes. Like a real one, it runs as soon as it is made."""

        def __init__(self, graph, shape, gpu):
            self.gpu, self.side = gpu, shape[1]
            self.alive.add(self)
            self.note_locks()
            weakref.finalize(self, self.note_locks)
            self.run(0)

        @classmethod
        def note_locks(cls):
            cls.were_locked.extend(lock.locked() for lock in cls.locks)

        def run(self, batch):
            if fault := next(self.faults[self.gpu], None):
                raise RuntimeError(fault)
            return batch + 1

    Fake.alive, Fake.locks, Fake.were_locked = weakref.WeakSet(), [], []
    Fake.faults = defaultdict(lambda: iter(()))  # the messages that each GPU is yet to fail with
    monkeypatch.setattr(batching, "PAUSE_SECONDS", 3600)
    monkeypatch.setattr(gpu, "Session", Fake)
    monkeypatch.setattr(gpu, "specialise", lambda *_, half: b"")
    monkeypatch.setattr(gpu, "estimate_bytes", lambda _: 10)
    monkeypatch.setattr(cuda, "gpus_lost", Future())
    return Fake


GRAPH, ONE = cuda.Graph(b"", half=False), np.zeros(1)


def test_sessions_are_evicted_by_bytes_and_only_while_every_gpu_is_idle(fake):
    first, _ = (gpu.Gpu(index, fake.locks, budget=35) for index in range(2))

    def kept_after(*sides):
        for side in sides:
            first(GRAPH, np.zeros((1, side)))
        return sorted(session.side for session in fake.alive)

    assert kept_after(1, 2, 3, 1, 4) == [1, 3, 4]
    fake.faults[0] = iter(["a passing fault"])
    assert kept_after(3) == [1, 3, 4]
    fake.faults[0] = iter(["Failed to allocate memory for requested buffer"])
    assert kept_after(5) == [5]
    first.free(GRAPH)
    assert not fake.alive and set(fake.were_locked) == {True}


@pytest.mark.parametrize("fault", ["CUDA failure 209: no kernel image", "out of memory"])
def test_an_unfit_or_full_gpu_leaves_its_work_to_the_others(fault, fake):
    tries = []
    fake.faults[1] = (tries.append(1) or fault for _ in count())
    batcher = cuda.SharedGpus((0, 1), 1).batcher
    wait_until(lambda: batcher.run(GRAPH, ONE).picture == 1 and tries)
    wait_until(lambda: batcher._alive - batcher._resting == 1)
    assert [batcher.run(GRAPH, ONE).picture for _ in range(20)] == [1] * 20
    assert batcher._alive == 1 + ("memory" in fault) and not cuda.gpus_lost.done()


@pytest.mark.parametrize("has_worked", [True, False])
def test_the_loss_of_the_last_gpu_is_reported_if_one_had_worked(has_worked, fake):
    batcher = cuda.SharedGpus((0, 1), 1).batcher
    if has_worked:
        batcher.run(GRAPH, ONE)
    fake.faults |= {index: repeat("CUDA failure 700: illegal access ; GPU=0") for index in range(2)}
    for _ in range(2):
        with pytest.raises(DeviceError, match=r"700: illegal access\. Check"):
            batcher.run(GRAPH, ONE)
    assert cuda.gpus_lost.done() == has_worked


def test_a_size_that_failed_is_tried_again_after_a_pause_that_doubles(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(batching, "time", clock)
    record, now, tried = batching.SizeRecord(), 0, []
    for _ in range(TRIALS):
        record.note_success(1, 1.0)
    for now in range(100):
        if record.choose(4) == 4:
            tried.append(now)
            record.note_failure(4)
    assert tried == [0, 10, 30, 70]


def test_a_graph_of_a_fixed_batch_size_is_run_one_picture_at_a_time(painter):
    assert takes_batches(painter) and not takes_batches(
        specialise(painter, (1, 64, 64, 3), half=False)
    )
    gate = threading.Event()
    batcher = Batcher([lambda _, batch: gate.wait(120) and batch], on_lost=pytest.fail)
    with ThreadPoolExecutor(20) as pool:
        futures = [pool.submit(batcher.run, "a", ONE, alone=True) for _ in range(20)]
        wait_until(lambda: len(batcher._waiting) == 19)
        gate.set()
    assert {future.result().batch_size for future in futures} == {1}


def test_a_batch_is_chosen_only_where_it_has_been_seen_to_pay():
    def timed(*seconds):
        return {size: [100, *[s] * TRIALS] for size, s in zip(SIZES, seconds, strict=False)}

    assert choose_size(1, {}) == choose_size(3, timed(1)) == 1
    assert choose_size(5, timed(1) | {4: [100]}) == 4  # to time it further
    gpu, cpu = timed(1, 1.5, 4), timed(1, 3.9, 16)
    assert [choose_size(waiting, gpu) for waiting in (1, 2, 5, 12, 99)] == [1, 4, 4, 16, 16]
    assert {choose_size(waiting, cpu) for waiting in range(1, 99)} == {1}


@pytest.mark.parametrize("room", [4, 1])
def test_a_batch_is_what_is_waiting_of_one_kind_and_a_failure_stays_in_it(room, monkeypatch):
    monkeypatch.setattr("mixergan.runtime.batching.TRIALS", 1)
    gate, seen = threading.Event(), []

    def device(kind, batch):
        seen.append((kind, len(batch)))
        assert gate.wait(30)
        if kind == "broken" or len(batch) > room:
            raise DeviceError(kind)
        return batch + 1

    batcher = Batcher([device], on_lost=pytest.fail)
    with ThreadPoolExecutor(7) as pool:
        lone = pool.submit(batcher.run, "a", np.array([0]))
        wait_until(lambda: seen)
        kinds = ["a", "broken", "a", "b", "a", "a"]
        futures = [pool.submit(batcher.run, kind, np.array([n])) for n, kind in enumerate(kinds)]
        wait_until(lambda: len(batcher._waiting) == 6)
        gate.set()
    assert lone.result().batch_size == 1 and isinstance(futures.pop(1).exception(), DeviceError)
    results = [(int(f.result().picture[0]), f.result().batch_size) for f in futures]
    assert results == [(1, room), (3, room), (4, 1), (5, room), (6, room)]
