"""The CPU engine, on OpenVINO."""

import platform
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from mixergan.errors import BundleError
from mixergan.imaging import Pixels, Shape
from mixergan.runtime import Inference, int8
from mixergan.runtime.lanes import Lanes
from mixergan.runtime.openvino import ov

SMALL_MODEL, LARGE_MODEL = 6e6, 16e6  # bytes. A finder lies between them
ANY_SHAPE = -1, -1


@cache
def core() -> ov.Core:
    return ov.Core()


def native_precisions() -> list[str]:
    """The reduced precisions that this processor runs faster than float32, fastest first."""
    has_bfloat16 = "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return ["int8"] * (platform.machine() in ("x86_64", "AMD64")) + ["bfloat16"] * has_bfloat16


@contextmanager
def reporting_bad_graph() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1]
        raise BundleError(f"The model is not a graph that can be run: {cause}") from error


@reporting_bad_graph()
def read_graph(model: bytes, precisions: list[str]) -> ov.Model:
    """With its weights in the form that compiling would give them, so that all lanes share them."""
    graph = core().read_model(model)
    if "int8" in precisions:
        int8.quantise(graph)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Convert" and node.get_element_type() == ov.Type.f32:
            stored = node.input_value(0).get_node()
            if stored.get_type_name() == "Constant" and stored.get_element_type() == ov.Type.f16:
                node.output(0).replace(int8.constant(stored.get_data()).output(0))
    return graph


def computes_positions(graph: ov.Model) -> bool:
    """Whether it makes real numbers of a picture's size, as a painter's waves do."""
    return any(
        node.get_type_name() in ("Convert", "Range")
        and node.get_input_element_type(0) in (ov.Type.i32, ov.Type.i64)
        and node.get_element_type().is_real()
        for node in graph.get_ops()
    )


@reporting_bad_graph()
def compile_lane(
    graph: ov.Model, shape: Shape, precisions: list[str], config: dict[str, Any]
) -> ov.InferRequest:
    graph = graph.clone()
    graph.reshape(ov.PartialShape([1, *shape, graph.input(0).partial_shape[3].get_length()]))
    needs_float32 = shape == ANY_SHAPE and computes_positions(graph)
    hint = "bf16" if "bfloat16" in precisions and not needs_float32 else "f32"
    config = config | {"INFERENCE_PRECISION_HINT": hint}
    return core().compile_model(graph, "CPU", config).create_infer_request()


class CpuEngine:
    """Runs pictures singly: on a CPU a batch takes as long as its pictures one by one.

    A graph compiled for one shape is the faster, but each takes its own memory and 0.2 s to
    compile. So the first shape has one, unless it is rare, and all other shapes share another. If
    that one has to compute positions as it runs, bfloat16 is too coarse for it. So such a model has
    a graph for every shape, if it depends on bfloat16 for its speed.
    """

    device = "cpu"

    def __init__(
        self,
        model: bytes,
        shapes: Sequence[Shape],
        precisions: Collection[str],
        cores: int,
        *,
        first_is_rare: bool = False,
    ) -> None:
        usable = [precision for precision in native_precisions() if precision in precisions]
        self.precision = usable[0] if usable else "float32"
        # A small model gains little from a second thread, so each core takes a picture of its own.
        # A finder gains from a second, and a lone photo waits for several of its looks in a row.
        threads = 1 if len(model) < SMALL_MODEL else 2 if len(model) < LARGE_MODEL else cores
        lanes = max(1, cores // threads)
        config = {
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": cores // lanes,
            "ENABLE_CPU_PINNING": False,  # decoding and encoding share the cores
        }
        graph = read_graph(model, usable)
        fixed = () if first_is_rare else shapes[:1]
        if self.precision == "bfloat16" and computes_positions(graph):
            fixed = shapes
        self._lanes = {
            shape: Lanes(partial(compile_lane, graph, shape, usable, config), lanes)
            for shape in (*fixed, ANY_SHAPE)
        }

    def run(self, picture: Pixels) -> Inference:
        shape = picture.shape[0], picture.shape[1]
        with self._lanes.get(shape, self._lanes[ANY_SHAPE]).take() as request:
            result = request.infer(picture[None], share_inputs=True)[0][0]
            # Or each idle lane would keep up to 26 MB of buffers, which take no time to get back.
            request.get_compiled_model().release_memory()
        return Inference(result)
