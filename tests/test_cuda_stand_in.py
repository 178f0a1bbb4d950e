"""The real onnxruntime-gpu, on the stand-in for CUDA's libraries that ../shared has."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from mixergan import Client
from mixergan.zoo.registry import BUNDLED
from tests.support import (
    HORSE,
    MIXERGAN,
    ROOT,
    SHARED,
    assert_problem,
    free_port,
    needs_shared,
    running,
    serving,
    status_of,
    wait_until,
)

pytestmark = [
    needs_shared,
    pytest.mark.skipif(sys.platform != "linux", reason="the stand-in for a GPU needs Linux"),
]

# Every Python process runs this first, the server's own children too.
STARTUP = """
import ctypes, os, signal
import mixergan, onnxruntime

onnxruntime.preload_dlls = lambda: None  # it would load the real cuDNN, which torch brings

error = ctypes.c_int.in_dll(ctypes.CDLL("libstandin.so"), "fail_sticky")
error.value = 700 * os.path.exists(os.environ["BROKEN_IF_THIS_EXISTS"])
signal.signal(signal.SIGUSR1, lambda *_: setattr(error, "value", 700))
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    subprocess.run([SHARED / "cuda-stand-in" / "build", folder], check=True)
    (folder / "sitecustomize.py").write_text(STARTUP)
    return folder


@pytest.fixture
def stand_in(libraries, home, tmp_path):
    """The environment in which a process finds it."""
    return {
        "LD_LIBRARY_PATH": str(libraries),
        "PYTHONPATH": str(libraries),
        "BROKEN_IF_THIS_EXISTS": str(tmp_path / "broken"),
        "MIXERGAN_DEVICE": "cuda",
        "MIXERGAN_PRELOAD": "summer2winter",
    }


def check(environment, *arguments):
    command = [sys.executable, "-m", "tests.cuda_stand_in", *arguments]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def translate(client):
    return client.post("/translate/summer2winter", content=HORSE.read_bytes())


def test_every_network_of_every_bundled_model_lands_on_cuda_and_is_captured_legally(stand_in):
    others = [folder for folder in BUNDLED.iterdir() if folder.name != "horse2zebra"]
    check(stand_in, "every_network_is_captured", BUNDLED / "horse2zebra", *others)


def test_float16_convolutions_may_use_tensor_cores(stand_in):
    """With TC=0 cuDNN offers only tensor cores, and its log names each plan that is turned down."""
    logged = {"TC": "0", "CUDNN_FRONTEND_LOG_INFO": "1", "CUDNN_FRONTEND_LOG_FILE": "stdout"}
    _, half, full = check(stand_in | logged, "plan_in_both_precisions").split("Planning with half")
    assert "Deselecting" not in half and "Deselecting" in full


def test_memory_is_bounded_and_given_back(stand_in):
    check(stand_in, "memory_is_bounded_and_given_back")


def test_after_a_lasting_error_the_server_is_unready_and_then_exits(stand_in, tmp_path):
    with (tmp_path / "log").open("w") as log, serving(log=log, **stand_in) as client:
        assert translate(client).is_success and client.get("/readyz").is_success
        client.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: not translate(client).is_success)
        with suppress(httpx2.TransportError):  # on a slow machine it may have stopped by now
            assert_problem(client.get("/readyz"), 503, "CUDA failure 700")
        assert client.process.wait(120) == 1
    assert "mixergan: CUDA cannot run the model" in (tmp_path / "log").read_text()


def test_a_server_process_whose_gpu_stays_broken_stops_the_others(stand_in, tmp_path):
    with serving(flags=["--workers=2"], **stand_in) as client:
        (tmp_path / "broken").touch()
        parent = client.process.pid
        for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
            if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
                os.kill(int(child), signal.SIGUSR1)

        def has_stopped():
            with suppress(httpx2.TransportError):
                translate(client)
            return client.process.poll() is not None

        wait_until(has_stopped)
        assert client.process.returncode == 1


def test_after_a_lasting_error_a_worker_exits_and_its_job_waits(stand_in):
    port = free_port()
    with (
        serving(MIXERGAN_RUN_JOBS="false") as client,
        running([*MIXERGAN, "worker", f"--health-port={port}"], stand_in) as worker,
    ):
        wait_until(lambda: status_of(f"http://127.0.0.1:{port}/readyz") == 200)
        worker.send_signal(signal.SIGUSR1)
        job = Client(client.url).submit("summer2winter", [HORSE])
        assert worker.wait(120) == 1
        info = client.get(f"/jobs/{job.id}").json()
        assert "CUDA failure 700" in info["error"] and not info["failed"]


def test_auto_takes_the_cpu_and_stays_ready_if_the_gpu_never_worked(stand_in, tmp_path):
    (tmp_path / "broken").touch()
    with serving(**stand_in | {"MIXERGAN_DEVICE": "auto"}) as client:
        assert client.get("/models/summer2winter").json()["device"] == "cpu"
        assert translate(client).is_success and client.get("/readyz").is_success
