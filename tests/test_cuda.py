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
from mixergan.zoo.bundle import Bundle
from tests.support import ROOT, difference, horse, wait_until

onnxruntime = pytest.importorskip("onnxruntime")
FLOAT16 = onnx.TensorProto.FLOAT16


@pytest.fixture(scope="module")
def painter():
    return Bundle.open(ROOT / "weights" / "summer2winter").read_network("painter")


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
    session = cuda.Session(cuda.Graph(painter, half=False), (4, 64, 64, 3), None)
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
