"""The one pipeline: decode, fit, infer, carry the edit up, encode."""

import io
import os
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from PIL import Image

from mixergan.errors import validated
from mixergan.imaging import (
    ImageInput,
    Photo,
    Source,
    choose_format,
    decode,
    encode,
    open_source,
)
from mixergan.imaging.carry import Pyramid
from mixergan.imaging.fit import Fit
from mixergan.naming import Format
from mixergan.options import Options
from mixergan.runtime import open_engine
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Device, Settings, load_settings
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.registry import Registry


@dataclass(frozen=True)
class Translation:
    data: bytes
    format: Format
    milliseconds: dict[str, float]  # by stage
    revision: str  # of the model
    converted: bool  # whether the input was in another format
    batch_size: int  # of its inference; 0 if it needed none


@contextmanager
def stage(milliseconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    milliseconds[name] = 1000 * (time.perf_counter() - start)


class Translator:
    """A loaded model. Any number of threads may use it at once."""

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self.bundle = bundle
        self.limits = settings.limits
        self.model = bundle.read_model()
        precisions = bundle.manifest.precisions
        if settings.precision != "auto":
            precisions &= {settings.precision}
        self.engine = open_engine(self.model, bundle.manifest.working_shapes, precisions, settings)

    @classmethod
    def load(cls, model: str | os.PathLike[str], *, device: Device | None = None) -> "Translator":
        """`model` is a name in the zoo, a bundle's folder or `hf://owner/repo[@revision]`."""
        settings = load_settings(device=device)
        return cls(Registry(settings).locate(model), settings)

    def warm_up(self) -> Self:
        """Proves that the model runs, and spares the first picture the wait for a compilation."""
        self.engine.run(np.zeros((*self.bundle.manifest.working_shapes[0], 3), np.uint8))
        return self

    def __call__(self, image: ImageInput, **options: Any) -> Image.Image:
        """Takes the options of `translate`. It is compressed only if they ask for that."""
        chosen = validated(Options, **options)
        if chosen.format or chosen.quality:
            return Image.open(io.BytesIO(self.translate(image, **options).data))
        photo = decode(open_source(image, self.limits), chosen.max_side)
        self._edit(photo, chosen.strength, {})
        return photo.to_image()

    def translate(self, image: ImageInput, **options: Any) -> Translation:
        """The translated file. Options: `format`, `quality`, `strength` and `max_side`."""
        chosen = validated(Options, **options)
        return self.run(open_source(image, self.limits), chosen)

    def submit(
        self, scheduler: Scheduler, data: bytes, options: Options, *, background: bool = False
    ) -> Future[Translation]:
        """`translate` on the scheduler's threads, once there is room for the picture.

        The header is read in the calling thread, so a file that is no picture or is past a limit
        raises here, and does not wait for a turn.
        """
        source = open_source(data, self.limits)
        work = partial(self.run, source, options)
        return scheduler.submit(work, source.pixel_count, background=background)

    def run(self, source: Source, options: Options) -> Translation:
        """`translate`, for a caller that has checked the input and the options."""
        milliseconds: dict[str, float] = {}
        with stage(milliseconds, "decode"):
            photo = decode(source, options.max_side)
        format = choose_format(photo, options.format)
        batch_size = self._edit(photo, options.strength, milliseconds)
        with stage(milliseconds, "encode"):
            data = encode(photo, format, options.quality)
        converted = format.upper() != photo.format
        return Translation(data, format, milliseconds, self.bundle.revision, converted, batch_size)

    def _edit(self, photo: Photo, strength: float, milliseconds: dict[str, float]) -> int:
        if not strength:
            return 0
        with stage(milliseconds, "fit"):
            fit = Fit.nearest(photo.shape, self.bundle.manifest.working_shapes)
            pyramid = Pyramid(photo.flattened(), fit.content)
        with stage(milliseconds, "infer"):
            translated, batch_size = self.engine.run(fit.pad(pyramid.small))
        with stage(milliseconds, "carry"):
            pyramid.carry_up(fit.crop(translated), strength, onto=photo.pixels)
        return batch_size
