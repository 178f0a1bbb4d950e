"""Opens an input: reads its header and checks the limits, before any pixel is decoded."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from PIL import Image

from mixergan.errors import ImageError, MixerGANError
from mixergan.imaging.formats import gif, heif, jpeg, pillow, png, tiff, webp
from mixergan.imaging.formats.base import Source
from mixergan.imaging.signatures import identify
from mixergan.limits import Limits
from mixergan.naming import FileFormat

ImageInput = bytes | str | os.PathLike[str] | Image.Image

READERS: dict[FileFormat, Callable[[bytes], Source]] = {
    "jpeg": jpeg.read_header,
    "png": png.read_header,
    "webp": webp.read_header,
    "avif": heif.read_avif_header,
    "heif": heif.read_heic_header,
    "gif": gif.read_header,
    "tiff": tiff.read_header,
    "bmp": pillow.read_bmp_header,
}


@contextmanager
def reporting_damage(format: FileFormat | None) -> Iterator[None]:
    """Decoders report damage with almost every exception type that there is."""
    try:
        yield
    except (MixerGANError, MemoryError):
        raise
    except Exception as error:
        name = format.upper() if format else "picture"
        cause = str(error).strip().rpartition("\n")[2].strip().rstrip(".")
        raise ImageError(
            f"The {name} file is cut off or damaged ({cause}). "
            "Send it again whole, or save it anew."
        ) from error


def open_source(image: ImageInput, limits: Limits) -> Source:
    if isinstance(image, Image.Image):
        limits.check_pixels(*image.size)
        with reporting_damage(None):
            return pillow.from_image(image)
    if isinstance(image, str | os.PathLike):
        limits.check_bytes(Path(image).stat().st_size)
        image = Path(image).read_bytes()
    limits.check_bytes(len(image))
    format = identify(data := bytes(image))
    with reporting_damage(format):
        source = READERS[format](data)
    limits.check_pixels(source.shape[1], source.shape[0], source.frame_count)
    # Decoders copy the file, and some are given a cleaned copy of it.
    return replace(source, decoding_bytes=source.decoding_bytes + 2 * len(data))
