"""`python -m benchmarks.gpu`: every check and timing that needs a GPU. It exits with 1 on a fault.

`--rehearse` takes the same steps, briefly, on onnxruntime's CPU provider.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import torch

from benchmarks import plain_cyclegan
from benchmarks.load import MODEL, ROUTE, Load, crops, load, request, server
from benchmarks.timing import header, milliseconds, row
from mixergan import Translator
from mixergan.imaging import read
from mixergan.runtime.batching import SIZES
from mixergan.runtime.cpu import CpuEngine
from mixergan.runtime.cuda import CudaEngine
from mixergan.runtime.cuda.session import Graph, Session
from mixergan.runtime.driver import visible_gpus
from mixergan.settings import Settings
from mixergan.training.export.onnx_weights import load_network
from mixergan.training.export.precision import psnr
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.manifest import LEAST_PSNR, Stage
from mixergan.zoo.registry import Registry
from tests.support import horse, saved

REHEARSAL = "--rehearse" in sys.argv
GPU, DEVICE = (None, "cpu") if REHEARSAL else (0, "cuda")
ROUNDS = 1 if REHEARSAL else 30
FLOODED = MODEL, "summer2winter"


def pictures(shape: tuple[int, int], count: int, channels: int = 3) -> np.ndarray:
    """A fourth channel is a mask that covers everything."""
    photos = np.stack([read(data).pixels for data in crops(shape[::-1], count)])
    return np.pad(photos, [(0, 0)] * 3 + [(0, channels - 3)], constant_values=255)


def check_network(bundle: Bundle, stage: Stage) -> float:
    """A session is made with the CPU ruled out, so one that runs has no node there."""
    about, graph = bundle.manifest.networks[stage], bundle.read_network(stage)
    shapes, half = about.working_shapes, "float16" in about.precisions
    exact, ratios = CpuEngine(graph, shapes, (), 2), []
    others = shapes if bundle.name == MODEL else shapes[-1:]
    for size, shape in [*((size, shapes[0]) for size in SIZES), *((1, s) for s in others)]:
        batch = pictures(shape, size, bundle.manifest.channels(stage))
        results = (session := Session(Graph(graph, half), batch.shape, GPU)).run(batch)
        alone = session.run(np.concatenate([batch[:1], np.zeros_like(batch[1:])]))[0]
        assert np.array_equal(alone, results[0]), "a result depends on its batch mates"
        ratios.append(psnr([exact.run(picture).picture for picture in batch], results))
    precision = "float16" if half else "float32"
    row(f"{bundle.name}'s {stage}", precision, *ratios[: len(SIZES)], min(ratios[len(SIZES) :]))
    return min(ratios)


def check_models() -> bool:
    header("Network", "Precision", *(f"PSNR at batch {size}" for size in SIZES), "Worst shape")
    registry = Registry(Settings())
    bundles = map(registry.bundle, [MODEL] if REHEARSAL else registry.names())
    return min(check_network(b, s) for b in bundles for s in b.manifest.networks) >= LEAST_PSNR


def time_layouts() -> None:
    """Each network by itself, copies included. The server uses NCHW."""
    header("Network", "Batch", "NCHW (ms)", "NHWC (ms)", "PSNR between them")
    bundle = Registry(Settings()).bundle(MODEL)
    for stage, about in bundle.manifest.networks.items():
        model, half = bundle.read_network(stage), "float16" in about.precisions
        for size in SIZES[:1] if REHEARSAL else SIZES:
            batch = pictures(about.working_shapes[0], size, bundle.manifest.channels(stage))
            sessions = [
                Session(Graph(model, half, last), batch.shape, GPU) for last in (False, True)
            ]
            runs = [partial(session.run, batch) for session in sessions]
            times = milliseconds(*runs, rounds=3 * ROUNDS)
            row(stage, size, *(f"{ms:.2f}" for ms in times), psnr(*(run() for run in runs)))


def time_stages() -> None:
    """A 2 MP photo of a horse, from its JPEG file to the result's."""
    translator = Translator.load(MODEL, device=DEVICE)
    photo = saved(horse((1732, 1155)), "JPEG", quality=90)
    results = [translator.translate(photo) for _ in range(1 + ROUNDS)][1:]
    header(*(f"{stage} (ms)" for stage in results[0].milliseconds))
    row(*np.median([list(result.milliseconds.values()) for result in results], axis=0))


def eager_rate(network: torch.nn.Module, dtype: torch.dtype) -> float:
    """Pictures a second at its best batch size, with the pictures already on the card."""
    network, rates = network.eval().to(DEVICE), []
    for size in (1,) if REHEARSAL else (1, 8, 32, 64):
        x = torch.rand(size, 3 + getattr(network, "masked", 0), 256, 256, device=DEVICE)
        with torch.inference_mode(), torch.autocast(DEVICE, dtype, dtype != torch.float32):
            (ms,) = milliseconds(lambda x=x: network(x).flatten()[0].item(), rounds=ROUNDS)
        rates.append(1000 * size / ms)
    return max(rates)


def time_engine() -> None:
    translator = Translator.load(MODEL, device="cpu")
    bundle, painter = translator.bundle, translator.pipeline.painter
    square, wide = (pictures(shape, 1, painter.channels)[0] for shape in painter.shapes[:2])
    graph, precisions = bundle.read_network("painter"), bundle.manifest.precisions
    engine = CudaEngine(graph, square.shape, precisions, [GPU])
    start = time.perf_counter()
    engine.run(wide)
    first = 1000 * (time.perf_counter() - start)
    calls: list[Callable[[], object]] = [partial(engine.run, p) for p in (square, wide)]
    header("One picture (ms)", "With shapes alternating (ms)", "A new shape (ms)")
    lone, turns = (
        milliseconds(calls[0], rounds=10 * ROUNDS),
        milliseconds(*calls, rounds=10 * ROUNDS),
    )
    row(f"{lone[0]:.2f}", f"{turns[0]:.2f}", first)

    count = 100 * ROUNDS
    with ThreadPoolExecutor(2 * SIZES[-1]) as pool:
        (ms,) = milliseconds(lambda: list(pool.map(engine.run, [square] * count)), rounds=1)
    header("Generator", "Pictures a second", "The engine's ratio to it")
    row("The engine, copies included", ours := 1000 * count / ms, "")
    for name, network, dtype in (
        ("CycleGAN, eager float32", plain_cyclegan.generator(), torch.float32),
        ("Ours, eager bfloat16", load_network(translator.bundle), torch.bfloat16),
    ):
        row(name, theirs := eager_rate(network, dtype), ours / theirs)


def check_server() -> bool:
    header("Workers", "Device", "PSNR through HTTP", *(f"{m} (JPEGs a second)" for m in FLOODED))
    exact, sound, cores = Translator.load(MODEL, device="cpu"), True, cv2.getNumberOfCPUs()
    for workers in sorted({1, max(1, cores // 4), max(1, 3 * cores // 4)}):
        with server(flags=[f"--device={DEVICE}", f"--workers={workers}"]) as client:
            answer = client.post(ROUTE, content=crops()[0], params={"format": "png"})
            ratio = psnr([np.asarray(exact(crops()[0]))], [read(answer.content).pixels])
            device = client.get(f"/models/{MODEL}").json()["device"]
            loads = [flood(client.url, model, workers) for model in FLOODED if shutil.which("wrk")]
        row(workers, device, ratio, *([f"{one.rate:.0f}" for one in loads] or ["needs wrk"]))
        sound &= all(one.statuses.keys() == {200} and not one.broken for one in loads)
        sound &= device == DEVICE and (REHEARSAL or ratio >= LEAST_PSNR)
    return sound


def flood(url: str, model: str, workers: int) -> Load:
    """The first floods make each worker plan its shapes and batch sizes."""
    requests = [request(f"/translate/{model}", content=picture) for picture in crops()]
    seconds, threads = 1 + ROUNDS // 10, 1 + workers // 4
    return [load(url, requests, 24 * workers, seconds, threads) for _ in range(3)][-1]


if __name__ == "__main__":
    if not REHEARSAL:
        visible_gpus()
        subprocess.run(["nvidia-smi", "-L"], check=True)
        os.environ["MIXERGAN_PRECISION"] = "float16"  # which leaves the CPU, the reference, exact
    passed = check_models()
    time_layouts()
    time_stages()
    time_engine()
    sys.exit(0 if check_server() and passed else 1)
