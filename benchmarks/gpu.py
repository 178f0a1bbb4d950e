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
from benchmarks.load import MODEL, ROUTE, crops, load, plain_requests, server
from benchmarks.timing import header, milliseconds, row
from mixergan import Translator
from mixergan.imaging import read
from mixergan.runtime.batching import SIZES
from mixergan.runtime.cpu import CpuEngine
from mixergan.runtime.cuda import CudaEngine, Graph, Session
from mixergan.runtime.driver import visible_gpus
from mixergan.settings import Settings
from mixergan.training.export.onnx_weights import load_generator
from mixergan.training.export.precision import psnr
from mixergan.zoo.manifest import LEAST_PSNR
from mixergan.zoo.registry import Registry

REHEARSAL = "--rehearse" in sys.argv
GPU, DEVICE = (None, "cpu") if REHEARSAL else (0, "cuda")
ROUNDS = 1 if REHEARSAL else 30


def pictures(shape: tuple[int, int], count: int) -> np.ndarray:
    return np.stack([read(data).pixels for data in crops(shape[::-1], count)])


def check_models() -> bool:
    """A session is made with the CPU ruled out, so one that runs has no node there."""
    header("Model", "Precision", *(f"PSNR at batch {size}" for size in SIZES), "Worst other shape")
    registry, worst = Registry(Settings()), []
    for name in [MODEL] if REHEARSAL else registry.names():
        bundle = registry.bundle(name)
        model, shapes = bundle.read_model(), bundle.manifest.working_shapes
        exact, half = CpuEngine(model, shapes, (), 2), "float16" in bundle.manifest.precisions
        ratios = []
        others = shapes[1:] if name == MODEL else shapes[-1:]
        for size, shape in [*((size, shapes[0]) for size in SIZES), *((1, s) for s in others)]:
            batch = pictures(shape, size)
            results = (session := Session(Graph(model, half), batch.shape, GPU)).run(batch)
            alone = session.run(np.concatenate([batch[:1], np.zeros_like(batch[1:])]))[0]
            assert np.array_equal(alone, results[0]), "a result depends on its batch mates"
            ratios.append(psnr([exact.run(picture).picture for picture in batch], results))
        row(
            name, "float16" if half else "float32", *ratios[: len(SIZES)], min(ratios[len(SIZES) :])
        )
        worst.append(min(ratios))
    return min(worst) >= LEAST_PSNR


def eager_rate(network: torch.nn.Module, dtype: torch.dtype) -> float:
    """Pictures a second at its best batch size, with the pictures already on the card."""
    network, rates = network.eval().to(DEVICE), []
    for size in (1,) if REHEARSAL else (1, 8, 32, 64):
        x = torch.rand(size, 3, 256, 256, device=DEVICE)
        with torch.inference_mode(), torch.autocast(DEVICE, dtype, dtype != torch.float32):
            (ms,) = milliseconds(lambda x=x: network(x).flatten()[0].item(), rounds=ROUNDS)
        rates.append(1000 * size / ms)
    return max(rates)


def time_engine() -> None:
    translator = Translator.load(MODEL, device="cpu")
    shapes = translator.bundle.manifest.working_shapes
    engine = CudaEngine(translator.model, shapes[0], translator.bundle.manifest.precisions, [GPU])
    square, wide = (pictures(shape, 1)[0] for shape in shapes[:2])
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
        ("Ours, eager bfloat16", load_generator(translator.bundle), torch.bfloat16),
    ):
        row(name, theirs := eager_rate(network, dtype), ours / theirs)


def check_server() -> bool:
    header("Workers", "Device", "PSNR through HTTP", "JPEGs a second")
    exact, sound = Translator.load(MODEL, device="cpu"), True
    for workers in sorted(
        {1, max(1, cv2.getNumberOfCPUs() // 4), max(1, cv2.getNumberOfCPUs() // 2)}
    ):
        with server(flags=[f"--device={DEVICE}", f"--workers={workers}"]) as client:
            answer = client.post(ROUTE, content=crops()[0], params={"format": "png"})
            ratio = psnr([np.asarray(exact(crops()[0]))], [read(answer.content).pixels])
            device, rate = client.get(f"/models/{MODEL}").json()["device"], "needs wrk"
            if shutil.which("wrk"):
                flood = partial(load, client.url, plain_requests(), 32 * workers, threads=workers)
                result = [flood(1 + ROUNDS // 4) for _ in range(2)][-1]
                rate = f"{result.rate:.0f}"
                sound &= result.statuses.keys() == {200} and not result.broken
        row(workers, device, ratio, rate)
        sound &= device == DEVICE and (REHEARSAL or ratio >= LEAST_PSNR)
    return sound


if __name__ == "__main__":
    if not REHEARSAL:
        visible_gpus()
        subprocess.run(["nvidia-smi", "-L"], check=True)
        os.environ["MIXERGAN_PRECISION"] = "float16"  # which leaves the CPU, the reference, exact
    passed = check_models()
    time_engine()
    sys.exit(0 if check_server() and passed else 1)
