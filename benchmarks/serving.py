"""256 px JPEGs through HTTP: beside peers, beside the bare stages, and from a cold start."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

import cv2
import httpx2

from benchmarks.load import MODEL, ROUTE, crops, latencies, load, plain_requests, request, server
from benchmarks.timing import header, milliseconds, row
from mixergan import Translator
from tests.support import SHARED, free_port, run, running, wait_until

CLIENTS, SECONDS = 8, 6
COMPRESSED = SHARED / "peers" / "gan-compression" / "latest_net_G.pth"


@contextmanager
def peer(runtime: str, model: object, workers: int) -> Iterator[str]:
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [
        sys.executable,
        "-m",
        "benchmarks.peers",
        runtime,
        str(model),
        str(workers),
        str(port),
    ]

    def is_up() -> bool | None:
        assert process.poll() is None, "the peer stopped"
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health").is_success
        return None

    with running(command, stderr=subprocess.DEVNULL) as process:
        wait_until(is_up)
        yield url
        os.killpg(process.pid, signal.SIGKILL)


def rate(url: str, requests: list[bytes], seconds: int = SECONDS) -> float:
    load(url, requests, CLIENTS if seconds == SECONDS else 2, 1)
    time.sleep(1)  # for what was in flight
    result = load(url, requests, CLIENTS, seconds)
    assert result.statuses.keys() == {200}, result
    return result.rate


def against_peers(ours: httpx2.Client, folder: Path) -> None:
    peers = {"CycleGAN, eager PyTorch": ("eager", "")}
    if COMPRESSED.exists():
        run("import", COMPRESSED, "--name", "peer", "--zoo", folder).check_returncode()
        peers["GAN Compression, onnxruntime"] = "onnxruntime", str(folder / "peer/model.onnx")
        peers["GAN Compression, OpenVINO bfloat16"] = "openvino", str(folder / "peer/model.onnx")

    header("LitServe with", "1 worker", "1 a core", "MixerGAN", "Ratio to the better")
    forms = [request("/predict", files={"file": ("a.jpg", picture)}) for picture in crops()]
    for name, (runtime, model) in peers.items():
        rates = []
        for workers in (1, cv2.getNumberOfCPUs()):
            with peer(runtime, model, workers) as url:
                rates.append(rate(url, forms, 2 * SECONDS if runtime == "eager" else SECONDS))
        mine = rate(ours.url, plain_requests())
        row(name, *rates, mine, mine / max(rates))


def against_the_ceiling(ours: httpx2.Client) -> None:
    translator, pictures, cores = Translator.load(MODEL), cycle(crops()), cv2.getNumberOfCPUs()

    def stages(_: object = None) -> None:
        translator.translate(next(pictures))

    with ThreadPoolExecutor(cores) as pool:
        (batch,) = milliseconds(lambda: list(pool.map(stages, range(100 * cores))), rounds=3)
    ceiling, served = 100_000 * cores / batch, rate(ours.url, plain_requests())
    forms = [request(ROUTE, files={"file": ("a.jpg", picture)}) for picture in crops()]
    header("", "Python", "HTTP", "Gap")
    row("Pictures a second", ceiling, served, f"{served / ceiling:.0%}")
    row("As multipart forms", ceiling, served := rate(ours.url, forms), f"{served / ceiling:.0%}")
    bare, lone = milliseconds(stages, rounds=96)[0], statistics.median(latencies(ours, 96))
    row("A lone picture (ms)", bare, lone, lone - bare)


def from_cold() -> None:
    def first_answer() -> float:
        start = time.perf_counter()
        with server() as client:
            client.post(ROUTE, content=crops()[0]).raise_for_status()
            return 1000 * (time.perf_counter() - start)

    header("Start to first answer (ms)", "mixergan --help (ms)")
    row(statistics.median(first_answer() for _ in range(3)), *milliseconds(lambda: run("--help")))


def main() -> None:
    with server() as ours, tempfile.TemporaryDirectory() as folder:
        against_peers(ours, Path(folder))
        against_the_ceiling(ours)
    from_cold()
