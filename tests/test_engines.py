import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakSet

import numpy as np
import pytest

from mixergan import Translator
from mixergan.errors import DeviceError
from mixergan.runtime import lanes
from mixergan.runtime.cpu import CpuEngine, native_precisions
from tests.support import HORSE, copy_bundle, difference, horse, old_bundle, opened, run

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
MOST_ERROR = 255**2 / 10**3.8  # the mean square at 38 dB


@pytest.mark.parametrize(
    "command", [["serve"], ["worker"], ["translate", "horse2zebra", "samples", "-o", "x"]]
)
def test_cuda_without_a_gpu_exits_with_the_cause_and_the_remedy(command):
    result = run(*command, "--device", "cuda", **NO_GPU)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "CUDA" in result.stderr.splitlines()[-1]


def test_cuda_without_its_package_says_what_to_install(monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    with pytest.raises(DeviceError, match=r"\[gpu\]"):
        Translator.load("horse2zebra", device="cuda")


def test_auto_says_that_it_chose_the_cpu_and_why(tmp_path):
    result = run("translate", "horse2zebra", HORSE, "-o", tmp_path, "--device", "auto", **NO_GPU)
    assert result.returncode == 0 and "Using the CPU. CUDA" in result.stderr


@pytest.mark.parametrize("name", ["horse2zebra", "summer2winter"])
@pytest.mark.parametrize(
    "precisions",
    [{"int8", "bfloat16"}, {"int8"}, {"bfloat16"}],
    ids=lambda names: "+".join(sorted(names)),
)
def test_reduced_precisions_stay_close_to_float32(name, precisions):
    translator = Translator.load(name)
    shapes = translator.bundle.manifest.working_shapes
    exact, reduced = (
        CpuEngine(translator.bundle.read_network("painter"), shapes, p, 2) for p in ((), precisions)
    )
    masks = [np.asarray(translator(horse(shape[::-1]), result="mask")) for shape in shapes]
    channels = translator.pipeline.painter.channels
    pictures = [np.dstack([horse(m.shape[::-1]), m])[..., :channels].copy() for m in masks]
    errors = [np.square(difference(exact.run(p)[0], reduced.run(p)[0])).mean() for p in pictures]
    assert np.mean(errors) < MOST_ERROR and all(errors) == (reduced.precision != "float32")


def test_a_finder_in_bfloat16_stays_close_to_float32_at_every_shape(translator):
    graph, shapes = (
        translator.bundle.read_network("finder"),
        translator.bundle.manifest.finder.working_shapes,
    )
    exact, reduced = (CpuEngine(graph, shapes, p, 2) for p in ((), {"bfloat16"}))
    for picture in (np.asarray(horse(shape[::-1])) for shape in shapes):
        error = np.square(difference(exact.run(picture)[0], reduced.run(picture)[0])).mean()
        assert error < MOST_ERROR


@pytest.mark.skipif("int8" not in native_precisions(), reason="this is not an x86 processor")
def test_a_finder_in_int8_draws_the_outline_that_float32_does(translator):
    graph, about = translator.bundle.read_network("finder"), translator.bundle.manifest.finder
    shapes = about.working_shapes
    engines = [CpuEngine(graph, shapes, precisions, 2) for precisions in ((), about.precisions)]
    assert engines[1].precision == "int8"
    for picture in (np.asarray(horse(shape[::-1])) for shape in shapes):
        exact, reduced = (engine.run(picture).picture[..., 0] > 127 for engine in engines)
        assert (exact & reduced).sum() > 0.96 * (exact | reduced).sum()


@pytest.mark.skipif("int8" not in native_precisions(), reason="this is not an x86 processor")
def test_int8_does_not_overflow_on_a_processor_with_only_avx2(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXERGAN_PRECISION", "int8")  # with no bfloat16, which AVX2 lacks
    out, expected = tmp_path / "out.png", Translator.load("horse2zebra")(HORSE)
    assert (
        run("translate", "horse2zebra", HORSE, "-o", out, ONEDNN_MAX_CPU_ISA="AVX2").returncode == 0
    )
    assert np.square(difference(opened(out.read_bytes()), expected)).mean() < MOST_ERROR


@pytest.mark.parametrize(
    "costs",
    [
        {"psnr": {"int8": 37.9, "bfloat16": 30}},
        {"psnr": {"int8": 45}, "kid_change": {"int8": 0.16}},
        {"psnr": {"int8": 45}, "kid_change": {}},
    ],
)
def test_a_reduced_precision_needs_measurements_that_allow_it(costs, tmp_path):
    copy_bundle(tmp_path, **costs)
    assert Translator.load(tmp_path).engine.precision == "float32"


def test_the_setting_overrides_the_measurements(monkeypatch):
    monkeypatch.setenv("MIXERGAN_PRECISION", "float32")
    assert Translator.load("horse2zebra").engine.precision == "float32"


def test_a_bundle_of_release_0_1_still_works(tmp_path):
    result = Translator.load(old_bundle(tmp_path))(HORSE)
    assert difference(result, opened(HORSE.read_bytes())).mean() > 2


def test_a_result_does_not_depend_on_what_else_is_running(translator):
    pictures = [horse(size) for size in [(256, 256), (400, 300), (255, 256), (90, 300)] * 12]
    alone = [translator(picture).tobytes() for picture in pictures[:4]]
    with ThreadPoolExecutor(6) as pool:
        assert [result.tobytes() for result in pool.map(translator, pictures)] == alone * 12


def test_lanes_are_added_only_under_lasting_demand_and_to_few_models(monkeypatch):
    monkeypatch.setattr(lanes.Lanes, "_all", WeakSet())
    monkeypatch.setattr(lanes, "COLD_SECONDS", 0)

    def crowd(subject):
        together = threading.Barrier(2, timeout=30)

        def use(_):
            with subject.take():
                if not met:
                    together.wait()
                    met.append(True)

        met = []
        with ThreadPoolExecutor(lanes.PATIENCE + 2) as pool:
            list(pool.map(use, range(lanes.PATIENCE + 2)))

    subjects = [lanes.Lanes(object, 2) for _ in range(5)]
    for _ in range(50):
        with subjects[0].take():
            assert subjects[0].count == 1
    for subject in subjects:
        crowd(subject)
    assert [sum(subject.count for subject in subjects), subjects[-1].count] == [9, 2]


# The first two inferences ask for a tensor's dtype together. One thread keeps the GIL until the
# other has demanded it, so the other runs the moment that OpenVINO lets go of it. The steps are
# chained in `map`, since Python itself would switch threads between two statements.
TWO_FIRST_INFERENCES = """
import ctypes, operator, threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from mixergan import Translator
from mixergan.runtime.openvino import ov

(gate := threading.Lock()).acquire()
keep_the_gil = partial(ctypes.PyDLL(None).usleep, 200_000)
parts = [[gate.release, keep_the_gil], [gate.acquire]]

def to_dtype(kind, to_dtype=ov.Type.to_dtype):
    steps = parts.pop() if parts else []
    return list(map(operator.call, [*steps, partial(to_dtype, kind)]))[-1]

ov.Type.to_dtype = to_dtype
with ThreadPoolExecutor(2) as threads:
    list(threads.map(Translator.warm_up, [Translator.load("summer2winter") for _ in range(2)]))
assert not parts
"""


def test_the_first_inferences_of_a_process_can_coincide(monkeypatch):
    monkeypatch.setenv("MIXERGAN_PRECISION", "float32")  # quantising would use NumPy earlier
    subprocess.run([sys.executable, "-c", TWO_FIRST_INFERENCES], check=True, timeout=120)
