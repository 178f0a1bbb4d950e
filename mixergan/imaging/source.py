"""An input whose format and size are known and within limits, before any pixel is decoded."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pi_heif
from PIL import Image, UnidentifiedImageError

from mixergan.errors import ImageError, ImageTooLarge, MixerGANError, UnsupportedImage

Image.init()
pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = None  # `Limits` replaces Pillow's guard, which is neither exact nor ours

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")
SUPPORTED = "JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP"

ImageInput = bytes | str | os.PathLike[str] | Image.Image


@dataclass(frozen=True)
class Limits:
    megabytes: float = 64
    megapixels: float = 100

    def check_bytes(self, count: int) -> None:
        if count > self.megabytes * 2**20:
            raise ImageTooLarge(
                f"The file is over the limit of {self.megabytes:g} MB. "
                "Send a smaller one, or raise MIXERGAN_MAX_MEGABYTES."
            )

    def check_pixels(self, width: int, height: int) -> None:
        if not width * height:
            raise ImageError("The picture has no pixels.")
        if width * height > self.megapixels * 1e6:
            raise ImageTooLarge(
                f"The picture is {width}x{height}, over the limit of {self.megapixels:g} "
                "megapixels. Send a smaller one, or raise MIXERGAN_MAX_MEGAPIXELS."
            )


@dataclass(frozen=True)
class Source:
    image: Image.Image  # opened but not loaded, unless it is the caller's own
    data: bytes | None = None  # None when it is

    @property
    def pixel_count(self) -> int:
        return self.image.width * self.image.height


@contextmanager
def blaming_the_file(kind: str | None) -> Iterator[None]:
    """Decoders report damage with almost every exception type that there is."""
    try:
        yield
    except (MixerGANError, MemoryError):
        raise
    except Exception as error:
        cause = "its header is unreadable" if isinstance(error, UnidentifiedImageError) else error
        raise ImageError(
            f"The {kind or 'picture'} file is cut off or damaged ({str(cause).strip()}). "
            "Send it again whole, or save it anew."
        ) from error


def identify(data: bytes) -> list[str]:
    """The formats whose signature the data starts with. AVIF and HEIC can share one."""
    if not data:
        raise ImageError(f"The input is empty. Send a {SUPPORTED} file.")
    kinds = [kind for kind in FORMATS if (accepts := Image.OPEN[kind][1]) and accepts(data[:16])]
    if not kinds:
        raise UnsupportedImage(f"The input is not a picture that we read. Send a {SUPPORTED} file.")
    return kinds


def open_source(image: ImageInput | Source, limits: Limits) -> Source:
    if isinstance(image, str | os.PathLike):
        with open(image, "rb") as file:
            limits.check_bytes(os.fstat(file.fileno()).st_size)
            image = file.read()
    if isinstance(image, Image.Image):
        image = Source(image)
    elif not isinstance(image, Source):
        limits.check_bytes(len(image))
        kinds = identify(image)
        with blaming_the_file(kinds[0]):
            image = Source(Image.open(io.BytesIO(image), formats=kinds), image)
    limits.check_pixels(*image.image.size)
    return image
