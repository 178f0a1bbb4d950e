"""An input whose format and size are known and within limits, before any pixel is decoded."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from mixergan.errors import ImageError, MixerGANError, UnsupportedImage
from mixergan.limits import Limits

Image.init()
pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")
SUPPORTED = "JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP"

ImageInput = bytes | str | os.PathLike[str] | Image.Image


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


def open_source(image: ImageInput, limits: Limits) -> Source:
    # Pillow's own guard stays on, for what it allocates while it reads a header. It must only not
    # be stricter than we are.
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, round(limits.megapixels * 1e6))
    if isinstance(image, str | os.PathLike):
        limits.check_bytes(Path(image).stat().st_size)
        image = Path(image).read_bytes()
    if isinstance(image, Image.Image):
        source = Source(image)
    else:
        limits.check_bytes(len(image))
        kinds = identify(image)
        with blaming_the_file(kinds[0]):
            try:
                source = Source(Image.open(io.BytesIO(image), formats=kinds), image)
            except Image.DecompressionBombError:
                raise limits.too_many_pixels("far") from None
    tags = getattr(source.image, "tag_v2", {})
    if tags.get(ExifTags.Base.NewSubfileType) == 1 or ExifTags.Base.DNGVersion in tags:
        # Raw files are TIFFs whose first picture is a thumbnail.
        raise UnsupportedImage("This is a camera's raw file. Export it as JPEG or TIFF first.")
    limits.check_pixels(*source.image.size)
    return source
