"""Whole photos: against Pillow's bare decode and re-encode, by size, by interface, in a burst."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import cv2
import httpx2
import numpy as np
from PIL import Image

from benchmarks.load import megabytes, server
from benchmarks.timing import header, milliseconds, row
from mixergan import Client, Translator
from mixergan.imaging import read
from mixergan.imaging.encode import DEFAULT_QUALITY
from tests.support import HORSE, opened, run, saved

SUBJECT, WHOLE = "horse2zebra", "summer2winter"  # the second edits every pixel
GRASS = slice(570, None)  # the sample's rows below the horses


def photo(megapixels: float, format: str = "JPEG", *, rows: slice = slice(None)) -> bytes:
    """The sample at 4:3, with a camera's grain so that it compresses as photos do."""
    height = round(math.sqrt(megapixels * 1e6 * 3 / 4))
    size = (256, 256) if megapixels < 0.1 else (height * 4 // 3, height)
    pixels = cv2.resize(read(HORSE).pixels[rows], size, interpolation=cv2.INTER_CUBIC)
    pixels = cv2.add(
        pixels, np.random.default_rng(0).integers(8, size=pixels.shape, dtype=np.uint8)
    )
    return saved(Image.fromarray(pixels), format, quality=90, compress_level=1)


def post(client: httpx2.Client, model: str, data: bytes) -> None:
    client.post(f"/translate/{model}", content=data).raise_for_status()


def pillow(data: bytes) -> None:
    saved(opened(data), "JPEG", quality=DEFAULT_QUALITY)


def against_pillow() -> None:
    header("JPEG", "Model", "Pillow (ms)", "Python (ms)", "HTTP (ms)", "HTTP / Pillow")
    cases = (
        ("horses", SUBJECT, slice(None)),
        ("no horse", SUBJECT, GRASS),
        ("horses", WHOLE, slice(None)),
    )
    with server() as client:
        for name, model, rows in cases:
            calls = pillow, Translator.load(model).translate, partial(post, client, model)
            for megapixels in (2, 12):
                times = milliseconds(
                    *(partial(call, photo(megapixels, rows=rows)) for call in calls)
                )
                row(f"{megapixels} MP, {name}", model, *times, times[2] / times[0])


def by_size() -> None:
    header("Megapixels", "HTTP (ms)", "Server's peak memory (MB)")
    with server() as client:
        for megapixels in (1, 10, 25, 50, 99.9):
            times = milliseconds(partial(post, client, WHOLE, photo(megapixels)), rounds=3)
            row(round(megapixels), *times, megabytes(client, "VmHWM"))


def by_interface() -> None:
    header("Input", "Python (ms)", "HTTP (ms)", "Client (ms)", "A job (ms)", "Command line (ms)")
    translator = Translator.load(SUBJECT)
    with server() as http, Client(http.url) as client, TemporaryDirectory() as folder:
        file = Path(folder) / "photo"
        for name, megapixels in (("256 px", 0.07), ("2 MP", 2), ("12 MP", 12)):
            for format in ("JPEG", "PNG", "WEBP"):
                file.write_bytes(data := photo(megapixels, format))
                times = milliseconds(
                    partial(translator.translate, data),
                    partial(post, http, SUBJECT, data),
                    partial(client.translate_file, SUBJECT, file),
                    rounds=3 if megapixels > 1 else 31,
                )
                times += milliseconds(
                    lambda: client.submit(SUBJECT, file).wait().download(mkdtemp(dir=folder)),
                    lambda: run("translate", SUBJECT, file, "-o", mkdtemp(dir=folder)),
                    rounds=1,
                )
                row(f"{name} {format}", *times)


def burst() -> None:
    header("32 x 12 MP at once (s)", "Peak memory (MB)", "Slowest 413 meanwhile (ms)")
    data, huge = photo(12), saved(Image.new("1", (20_000, 20_000)))
    with server() as client, ThreadPoolExecutor(32) as pool:
        start, refusals = time.perf_counter(), []
        posts = [pool.submit(post, client, WHOLE, data) for _ in range(32)]
        while not all(future.done() for future in posts):
            answer = client.post(f"/translate/{SUBJECT}", content=huge)
            assert answer.status_code == 413
            refusals.append(1000 * answer.elapsed.total_seconds())
            time.sleep(0.2)
        for future in posts:
            future.result()
        row(time.perf_counter() - start, megabytes(client, "VmHWM"), max(refusals))


def main() -> None:
    against_pillow()
    by_size()
    by_interface()
    burst()
