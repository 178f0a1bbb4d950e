import sys

import numpy as np
import pytest

from mixergan import Translator
from mixergan.errors import DeviceError
from mixergan.runtime.cpu import CpuEngine
from tests.support import copy_bundle, difference, horse, run

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("command", [["serve"], ["translate", "horse2zebra", "samples", "-o", "x"]])
def test_cuda_without_a_gpu_exits_with_the_cause_and_the_remedy(command):
    result = run(*command, "--device", "cuda", **NO_GPU)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "CUDA" in result.stderr.splitlines()[-1]


def test_cuda_without_its_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(DeviceError, match=r"\[gpu\]"):
        Translator.load("horse2zebra", device="cuda")


def test_auto_says_that_it_chose_the_cpu(tmp_path):
    arguments = "horse2zebra", "samples/horse.jpg", "-o", tmp_path, "--device", "auto"
    result = run("translate", *arguments, **NO_GPU)
    assert result.returncode == 0 and "Using the CPU" in result.stderr


def test_onnxruntime_and_openvino_agree_on_the_graph(translator):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = translator.bundle.read_model()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    engine = CpuEngine(model, (256, 256), bfloat16=False)
    for height, width in translator.bundle.manifest.working_shapes[:4]:
        batch = np.stack([horse((width, height)), horse((width, height)).rotate(20)])
        expected = session.run(None, {"pictures": batch})[0]
        assert difference(engine.run(batch), expected).max() <= 1
        assert np.square(difference(translator.engine.run(batch), expected)).mean() < 10  # 38 dB


def test_bfloat16_needs_a_measurement_that_allows_it(tmp_path):
    copy_bundle(tmp_path, psnr={"bfloat16": 30})
    assert Translator.load(tmp_path).engine.precision == "float32"
