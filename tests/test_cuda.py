"""All of the CUDA engine that needs no GPU: its sessions are put on onnxruntime's CPU provider."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from mixergan.errors import DeviceError
from mixergan.runtime import cuda
from mixergan.runtime.batching import SIZES, TRIALS, Batcher, choose_size
from mixergan.runtime.cpu import CpuEngine
from mixergan.runtime.specialise import specialise
from tests.support import difference, horse, wait_until

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize(("precision", "most"), [("float32", 0.01), ("float16", 0.5)])
def test_it_agrees_with_the_cpu_engine(precision, most, translator):
    shapes = translator.bundle.manifest.working_shapes
    exact = CpuEngine(translator.model, shapes, (), 2)
    engine = cuda.CudaEngine(translator.model, shapes[0], {precision}, [None, None])
    assert engine.precision == precision
    pictures = [np.asarray(horse(shapes[n % 2 * -1][::-1]).rotate(5 * n)) for n in range(12)]
    with ThreadPoolExecutor(12) as pool:
        for picture, result in zip(pictures, pool.map(engine.run, pictures), strict=True):
            assert np.square(difference(result.picture, exact.run(picture).picture)).mean() < most


def test_a_result_does_not_depend_on_its_batch_mates(translator):
    session = cuda.Session(cuda.Graph(translator.model, half=False), (4, 64, 64, 3), None)
    batch = np.stack([horse((64, 64)).rotate(30 * n) for n in range(4)])
    first = session.run(batch)
    batch[1:] = 255
    second = session.run(batch)
    assert np.array_equal(first[0], second[0]) and not np.array_equal(first[1], second[1])


def test_a_specialised_graph_leaves_no_arithmetic_on_sizes_and_convolves_in_float16(
    translator, tmp_path
):
    model = specialise(translator.model, (4, 208, 320, 3), half=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(model), True, True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    for operation, kind in (("Conv", onnx.TensorProto.FLOAT16), ("Sin", onnx.TensorProto.FLOAT)):
        assert {types[n.output[0]] for n in graph.node if n.op_type == operation} == {kind}

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "folded.onnx")
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    left = {node.op_type for node in onnx.load(tmp_path / "folded.onnx").graph.node}
    assert not left & {"Shape", "Range", "Sin", "Cos", "Concat", "Gather"}


def test_a_gpu_that_is_not_there_is_never_replaced_by_the_cpu(translator):
    with pytest.raises(DeviceError, match="CUDA cannot run the model"):
        cuda.CudaEngine(translator.model, (64, 64), (), [999])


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

    batcher = Batcher([device])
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
