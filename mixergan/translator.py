"""The one pipeline: decode, fit, infer, carry the edit up, encode."""

import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from PIL import Image

from mixergan.errors import validated
from mixergan.imaging import (
    Format,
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
from mixergan.options import Options
from mixergan.runtime import open_engine
from mixergan.settings import Device, Settings, load_settings
from mixergan.zoo.bundle import Bundle
from mixergan.zoo.registry import Registry


@dataclass(frozen=True)
class Translation:
    data: bytes
    format: Format
    milliseconds: dict[str, float]  # by stage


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
        shape = bundle.manifest.working_shapes[0]
        bfloat16 = settings.precision == "auto" and bundle.manifest.allows("bfloat16")
        self.engine = open_engine(bundle.read_model(), shape, settings.device, bfloat16=bfloat16)

    @classmethod
    def load(cls, model: str | os.PathLike[str], *, device: Device | None = None) -> "Translator":
        """`model` is a name in the zoo, a bundle's folder or `hf://owner/repo[@revision]`."""
        settings = load_settings(device=device)
        return cls(Registry(settings).locate(model), settings)

    def __call__(self, image: ImageInput, **options: Any) -> Image.Image:
        """Takes the options of `translate`. It is compressed only if they ask for that."""
        chosen = validated(Options, **options)
        if chosen.format or chosen.quality:
            return Image.open(io.BytesIO(self.translate(image, **options).data))
        photo = decode(open_source(image, self.limits), chosen.max_side)
        self._edit(photo, chosen.strength, {})
        return photo.to_image()

    def translate(self, image: ImageInput | Source, **options: Any) -> Translation:
        """The translated file. Options: `format`, `quality`, `strength` and `max_side`."""
        chosen = validated(Options, **options)
        milliseconds: dict[str, float] = {}
        with stage(milliseconds, "decode"):
            photo = decode(open_source(image, self.limits), chosen.max_side)
        format = choose_format(photo, chosen.format)
        self._edit(photo, chosen.strength, milliseconds)
        with stage(milliseconds, "encode"):
            data = encode(photo, format, chosen.quality)
        return Translation(data, format, milliseconds)

    def _edit(self, photo: Photo, strength: float, milliseconds: dict[str, float]) -> None:
        if not strength:
            return
        with stage(milliseconds, "fit"):
            fit = Fit.nearest(photo.shape, self.bundle.manifest.working_shapes)
            pyramid = Pyramid(photo.flattened(), fit.content)
        with stage(milliseconds, "infer"):
            translated = fit.crop(self.engine.run(fit.pad(pyramid.small)[None])[0])
        with stage(milliseconds, "carry"):
            pyramid.carry_up(translated, strength, onto=photo.pixels)
