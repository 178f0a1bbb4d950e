"""The memory that each kind of file takes to read and to write, beside what is allowed for it.

The pictures are noise, which is the worst case. Each is measured in a process of its own.
Linux only.
"""

import io
import math
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pillow_heif
import pyvips
from PIL import Image

from benchmarks.timing import header, row
from mixergan.imaging import Limits, decode, encode, open_source, plan_mirror
from mixergan.imaging.memory import writer_bytes
from tests.support import saved

HEIGHT, WIDTH = 3000, 4000
FRAMES = 4
PQ = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
QUICK_HEVC = {"quality": 30, "enc_params": {"preset": "ultrafast"}}


def noise(channels: int, depth: str = "u1", shape: tuple[int, int] = (HEIGHT, WIDTH)) -> np.ndarray:
    return np.random.default_rng().integers(
        np.iinfo(depth).max, size=(*shape, channels), dtype=depth
    )


def by_pillow(format: str, channels: int = 3, **options: object) -> bytes:
    return saved(Image.fromarray(noise(channels)), format, **options)


def by_vips(suffix: str, channels: int, depth: str, **options: object) -> bytes:
    space = "srgb" if depth == "u1" else "rgb16"
    image = pyvips.Image.new_from_array(noise(channels, depth), interpretation=space)
    return image.write_to_buffer(suffix, **options)


def animation(format: str, **options: object) -> bytes:
    shape = HEIGHT // 2, WIDTH // 2
    first, *others = (Image.fromarray(noise(1, shape=shape)[..., 0]) for _ in range(FRAMES))
    return saved(first, format, append_images=others, **options)


def deep_heic() -> bytes:
    file, values = io.BytesIO(), noise(3, "u2").tobytes()
    pillow_heif.encode("RGB;16", (WIDTH, HEIGHT), values, file, tile_size=512, **PQ, **QUICK_HEVC)
    return file.getvalue()


def hdr_avif() -> bytes:
    data = by_vips(".avif", 3, "u2", bitdepth=10, effort=0, Q=20, subsample_mode="off")
    return re.sub(b"(?s)nclx....", b"nclx\0\x09\0\x10", data, count=1)


FILES: dict[str, Callable[[], bytes]] = {
    "JPEG": partial(by_pillow, "JPEG", quality=95),
    "JPEG, progressive 4:4:4": partial(by_pillow, "JPEG", progressive=True, subsampling=0),
    "JPEG, CMYK": lambda: saved(Image.fromarray(noise(3)).convert("CMYK"), "JPEG"),
    "JPEG, padded": lambda: by_pillow("JPEG")[:-2] + b"padding" * 9 + b"\xff\xd9",
    "PNG": partial(by_vips, ".png", 3, "u1", compression=0),
    "PNG, RGBA": partial(by_vips, ".png", 4, "u1", compression=0),
    "PNG, 16-bit RGBA, interlaced": partial(
        by_vips, ".png", 4, "u2", compression=0, interlace=True
    ),
    "PNG, 200,000 px wide": lambda: saved(Image.fromarray(noise(4, shape=(60, 200_000)))),
    "PNG, animated": partial(animation, "PNG", compress_level=0),
    "WebP": partial(by_pillow, "WEBP", method=0),
    "WebP, RGBA": partial(by_pillow, "WEBP", 4, method=0),
    "WebP, lossless": partial(by_pillow, "WEBP", lossless=True, quality=0, method=0),
    "WebP, animated": partial(animation, "WEBP", method=0),
    "WebP, animated, lossless": partial(animation, "WEBP", lossless=True, quality=0),
    "GIF, animated": partial(animation, "GIF"),
    "HEIC, tiled": partial(by_pillow, "HEIF", tile_size=512, **QUICK_HEVC),
    "HEIC, RGBA 4:4:4": partial(by_pillow, "HEIF", 4, chroma=444, **QUICK_HEVC),
    "HEIC, HDR, tiled": deep_heic,
    "AVIF": partial(by_pillow, "AVIF", speed=10, quality=20),
    "AVIF, HDR 4:4:4": hdr_avif,
    "TIFF, one strip": partial(by_pillow, "TIFF", compression="packbits", strip_size=2**30),
    "TIFF, 16-bit, five channels": partial(by_vips, ".tif", 5, "u2"),
    "BMP": partial(by_pillow, "BMP"),
}


def status(name: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{name}:")[2].split()[0])


def growth(work: Callable[[], object]) -> int:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = status("VmRSS")
    work()
    return status("VmHWM") - before


def measure(data: bytes) -> list[float]:
    source, frames = open_source(data, Limits(megabytes=math.inf)), []
    output, area = plan_mirror(source), source.shape[0] * source.shape[1]
    reading = growth(lambda: frames.extend(decode(source))), source.decoding_bytes
    writing = growth(lambda: encode(frames, output)), area * writer_bytes(source, output)
    return [count / source.pixel_count for count in (*reading, *writing)]


def main(words: str = "") -> None:
    header("Bytes a pixel", "Reading", "Allowed", "Writing, beside the pixels", "Allowed")
    for name, make in FILES.items():
        if re.search(words, name):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                row(name, *process.submit(measure, make()).result())


if __name__ == "__main__":
    main(*sys.argv[1:])
