"""libvips, which decodes straight into an array, and reads and writes animations."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyvips

from mixergan.imaging.formats.base import Output, Samples
from mixergan.imaging.photo import Photo, Shape

pyvips.cache_set_max(0)  # or it would keep recent pictures in memory
logging.getLogger("pyvips").setLevel(logging.ERROR)  # it warns of every quirk in a file

BUFFERED_ROWS = 1024  # of the copies that its threads pass along, added up


def open_image(loader: str, data: bytes, **options: Any) -> pyvips.Image:
    load = getattr(pyvips.Image, f"{loader}_buffer")
    return load(data, access="sequential", fail_on="error", **options)


def field(image: pyvips.Image, name: str, default: Any = None) -> Any:
    return image.get(name) if image.get_typeof(name) else default


def decoding_bytes(shape: Shape, channels: int, sample_bytes: int = 1) -> int:
    """The array, libvips's buffers, and our 8-bit copy unless the array is that already."""
    (height, width), size = shape, channels * sample_bytes
    copy = 0 if size == channels == 3 else 4
    return width * (height * (size + copy) + min(4 * height, BUFFERED_ROWS) * size)


def frames_of(image: pyvips.Image) -> Iterator[Samples]:
    """libvips holds an animation as one tall picture."""
    values, height = image.numpy().reshape(image.height, image.width, -1), image.get_page_height()
    durations, is_cmyk = field(image, "delay", [0]), image.interpretation == "cmyk"
    del image  # and with it the decoder's memory
    for index, duration in enumerate(durations[: len(values) // height]):
        yield Samples(values[index * height :][:height], duration, is_cmyk)


def join_frames(frames: list[Photo], output: Output) -> pyvips.Image:
    def wrap(values: Any) -> pyvips.Image:
        height, width, channels = np.atleast_3d(values).shape
        return pyvips.Image.new_from_memory(values.data, width, height, channels, "uchar")

    pages = [wrap(photo.pixels) for photo in frames]
    if any(photo.alpha is not None for photo in frames):
        alphas = [255 if photo.alpha is None else wrap(photo.alpha) for photo in frames]
        pages = [page.bandjoin(alpha) for page, alpha in zip(pages, alphas, strict=True)]
    if len(pages) == 1:
        return pages[0].copy(interpretation="srgb")
    image = pyvips.Image.arrayjoin(pages, across=1).copy(interpretation="srgb")
    image.set_type(pyvips.GValue.gint_type, "page-height", pages[0].height)
    image.set_type(pyvips.GValue.gint_type, "loop", output.plays)
    image.set_type(pyvips.GValue.array_int_type, "delay", [round(x.duration) for x in frames])
    return image
