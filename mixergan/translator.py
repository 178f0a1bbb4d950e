"""The one pipeline: decode, fit, infer, carry the edit up, encode."""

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
    Output,
    Photo,
    Source,
    choose_format,
    decode,
    encode,
    open_source,
    plan_mirror,
    plan_output,
)
from mixergan.imaging.carry import Pyramid
from mixergan.imaging.fit import Fit
from mixergan.imaging.formats.pillow import open_image
from mixergan.imaging.memory import peak_bytes
from mixergan.naming import FileFormat
from mixergan.options import Options
from mixergan.runtime import open_engine
from mixergan.runtime.scheduler import Scheduler
from mixergan.settings import Device, Settings, load_settings
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.registry import Registry


@dataclass(frozen=True)
class Translation:
    data: bytes
    format: FileFormat
    milliseconds: dict[str, float]  # by stage
    revision: str  # of the model
    converted: bool  # whether the input was in another format
    batch_size: int  # of its inference; 0 if it needed none


@contextmanager
def stage(milliseconds: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    milliseconds[name] = milliseconds.get(name, 0) + 1000 * (time.perf_counter() - start)


def output_for(source: Source, options: Options, *, transparent: bool, mirror: bool) -> Output:
    if mirror:
        return plan_mirror(source, options.quality)
    side = max(source.shrunk_shape(options.max_side))
    format = choose_format(source, options.format, side, transparent=transparent)
    return plan_output(source, format, options.quality)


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
        chosen, source = validated(Options, **options), open_source(image, self.limits)
        if chosen.format or chosen.quality or source.frame_count > 1:
            self._admit(source, chosen)
            result = self.run(source, chosen)
            return open_image(result.format.upper(), result.data)
        self._admit(source, chosen.model_copy(update={"format": "png"}))  # much like a PIL image
        (photo,) = decode(source, chosen.max_side)
        self._edit(photo, chosen.strength, {})
        return photo.to_image()

    def translate(self, image: ImageInput, **options: Any) -> Translation:
        """The translated file. Options: `format`, `quality`, `strength` and `max_side`."""
        chosen, source = validated(Options, **options), open_source(image, self.limits)
        self._admit(source, chosen)
        return self.run(source, chosen)

    def submit(
        self,
        scheduler: Scheduler,
        data: bytes,
        options: Options,
        *,
        background: bool = False,
        mirror: bool = False,
    ) -> Future[Translation]:
        """`translate` on the scheduler's threads, once there is memory for the picture.

        The header is read in the calling thread, so a file that is no picture or is past a limit
        raises here, and does not wait for a turn. With `mirror`, the result has the input's own
        format and stored orientation.
        """
        source = open_source(data, self.limits)
        memory = self._admit(source, options, mirror=mirror)
        work = partial(self.run, source, options, mirror)
        return scheduler.submit(work, memory, background=background)

    def _admit(self, source: Source, options: Options, *, mirror: bool = False) -> float:
        """The bytes of memory that the picture will take. Raises if that is over the limit."""
        output = output_for(source, options, transparent=source.has_alpha, mirror=mirror)
        needed = peak_bytes(source, output, options.max_side)
        if needed > source.decoding_bytes and not mirror:
            self.limits.check_memory(needed, "Set max_side or another format")
        self.limits.check_memory(needed)
        return needed

    def run(self, source: Source, options: Options, mirror: bool = False) -> Translation:
        """The work itself, for a picture that has been admitted."""
        milliseconds: dict[str, float] = {}
        with stage(milliseconds, "decode"):
            frames = decode(source, options.max_side)
        batch_size = max(self._edit(photo, options.strength, milliseconds) for photo in frames)
        transparent = any(photo.alpha is not None for photo in frames)
        output = output_for(source, options, transparent=transparent, mirror=mirror)
        with stage(milliseconds, "encode"):
            data = encode(frames, output)
        revision, converted = self.bundle.revision, output.format != source.format
        return Translation(data, output.format, milliseconds, revision, converted, batch_size)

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
