"""The server's peak memory, with default settings, for the largest files of each kind."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import numpy as np
import pyvips
from PIL import Image

from benchmarks.load import megabytes, server
from benchmarks.memory import QUICK_HEVC
from benchmarks.timing import header, row
from tests.support import HORSE, horse, saved

ROUTE = "/translate/summer2winter"  # which edits every pixel
PHONE, LARGE = (16_320, 12_240), (11_500, 8_650)  # 200 and 99 megapixels


def large(size: tuple[int, int], mode: str = "RGB") -> Image.Image:
    """The sample, repeated: it has a photo's detail at any size."""
    tile = horse((2040, 1530)).convert(mode)
    if mode == "RGBA":
        tile.putalpha(200)
    repeats = size[1] // tile.height + 1, size[0] // tile.width + 1, 1
    return Image.fromarray(np.tile(tile, repeats)[: size[1], : size[0]])


def png(mode: str) -> bytes:
    image = pyvips.Image.new_from_array(np.asarray(large(LARGE, mode)) & 0xF0)  # to fit in 64 MB
    return image.copy(interpretation="srgb").pngsave_buffer(compression=1)


def lossless_webp(size: tuple[int, int]) -> bytes:
    image = large(size).point(lambda level: level & 0xF8)
    return saved(image, "WEBP", lossless=True, quality=0, method=0)


def repeated_scans() -> bytes:
    data = saved(Image.new("L", LARGE), "JPEG", progressive=True)[:-2]
    return data + data[data.rindex(b"\xff\xda") :] * 100 + b"\xff\xd9"


FILES: dict[str, Callable[[], bytes]] = {
    "JPEG, 200 MP": lambda: saved(large(PHONE), "JPEG", quality=95),
    "HEIC, 200 MP": lambda: saved(large(PHONE), "HEIF", tile_size=512, **QUICK_HEVC),
    "Progressive JPEG, 99 MP": lambda: saved(large(LARGE), "JPEG", progressive=True, subsampling=0),
    "RGBA PNG, 99 MP": lambda: png("RGBA"),
    "Lossless WebP, 30 MP": lambda: lossless_webp((6300, 4750)),
    "Lossless WebP, 99 MP": lambda: saved(Image.new("RGB", LARGE), "WEBP", lossless=True, method=0),
    "Cut-off PNG, 99 MP": lambda: png("RGB")[:-100_000],
    "JPEG with 100 repeated scans": repeated_scans,
}


def measure(client: httpx2.Client, name: str, files: list[bytes]) -> None:
    Path(f"/proc/{client.process.pid}/clear_refs").write_text("5")  # forgets the peak so far
    start = time.perf_counter()
    with ThreadPoolExecutor(len(files)) as pool:
        answers = pool.map(lambda data: client.post(ROUTE, content=data, timeout=600), files)
        statuses = ", ".join(sorted({str(answer.status_code) for answer in answers}))
    row(name, statuses, time.perf_counter() - start, megabytes(client, "VmHWM"), megabytes(client))


def main() -> None:
    files = {name: make() for name, make in FILES.items()}
    header("Sent", "Status", "Seconds", "Peak memory (MB)", "Afterwards (MB)")
    with server() as client:
        for model in client.get("/models").json():  # each loaded model takes its share
            client.post(f"/translate/{model['name']}", content=HORSE.read_bytes())
        for name, data in files.items():
            measure(client, name, [data])
        measure(client, "Nine of the cut-off PNG at once", [files["Cut-off PNG, 99 MP"]] * 9)
        measure(client, "One of each at once", list(files.values()))
        measure(client, "Five 200 MP JPEGs at once", [files["JPEG, 200 MP"]] * 5)
