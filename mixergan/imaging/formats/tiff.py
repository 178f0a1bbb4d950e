"""TIFF. Pillow knows more kinds of compression, and libvips more layouts of pixels."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyvips
from PIL.ExifTags import Base as Tag

from mixergan.errors import UnsupportedImage
from mixergan.imaging import exif
from mixergan.imaging.formats import pillow, vips
from mixergan.imaging.formats.base import Output, Samples, Source
from mixergan.imaging.photo import Photo

MOST_NUMBERS = 2**19  # in the tags, where each strip or tile has two
WHITE_IS_ZERO, RAW_SENSOR, SEPARATE_PLANES = 0, (32_803, 34_892), 2


def read_header(data: bytes) -> Source:
    """Of several pages, the first."""
    tags, numbers, others = exif.read_directory(data)
    if Tag.ImageWidth not in tags or Tag.ImageLength not in tags:
        raise ValueError("it does not state its size")
    if numbers > MOST_NUMBERS or others > len(data):
        raise ValueError("its tags claim more than a picture needs")
    # The first picture in a raw file is a thumbnail, or what the sensor saw.
    kind = tags.get(Tag.PhotometricInterpretation)
    if tags.get(Tag.NewSubfileType) == 1 or kind in RAW_SENSOR or data[8:10] == b"CR":
        raise UnsupportedImage("This is a camera's raw file. Export it as JPEG or TIFF first.")

    height, width = int(tags[Tag.ImageLength]), int(tags[Tag.ImageWidth])
    bits, channels = tags.get(Tag.BitsPerSample, 1), tags.get(Tag.SamplesPerPixel, 1)
    image = None
    if bits <= 8 or tags.get(Tag.PlanarConfiguration) != SEPARATE_PLANES or channels == 1:
        with suppress(SyntaxError):  # Pillow's word for a layout that it does not know
            image = pillow.open_image("TIFF", data)
    if image:
        load, memory = load_by_pillow, 8 * width * height
        profile, has_alpha = image.info.get("icc_profile"), image.has_transparency_data
    elif bits not in (1, 2, 4, 8, 16, 32):
        raise UnsupportedImage(f"This TIFF has {bits:g} bits a sample. Save it with 8, 16 or 32.")
    else:
        image = vips.open_image("tiffload", data)
        sample_bytes = np.dtype(pyvips.vimage.FORMAT_TO_TYPESTR[image.format]).itemsize
        load, memory = load_by_vips, vips.decoding_bytes((height, width), image.bands, sample_bytes)
        profile, has_alpha = vips.field(image, "icc-profile-data"), image.hasalpha()

    # A strip or tile is unpacked whole, and may be as large as it likes.
    rows = tags.get(Tag.TileLength) or min(tags.get(Tag.RowsPerStrip, height), height)
    piece = rows * tags.get(Tag.TileWidth, width) * max(bits * channels / 8, 1 + 3 * (channels > 1))
    return Source(
        format="tiff",
        shape=(height, width),
        load=lambda _: load(data, tags),
        decoding_bytes=memory + piece,
        has_alpha=has_alpha,
        colours=profile if isinstance(profile, bytes) else None,
        orientation=exif.orientation_of(tags),
        dpi=exif.dpi_of(tags),
    )


def load_by_pillow(data: bytes, tags: dict[int, float]) -> Iterator[Samples]:
    (samples,) = pillow.frames_of("TIFF", data)
    values = exif.turn_as_stored(samples.values, exif.orientation_of(tags))  # Pillow has turned it
    if values.dtype == np.uint16:  # deep grey, which Pillow leaves as it is in the file
        values <<= 16 - int(tags[Tag.BitsPerSample])
        if tags.get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
            np.invert(values, out=values)
    yield samples._replace(values=values)


def load_by_vips(data: bytes, tags: dict[int, float]) -> Iterator[Samples]:
    image = vips.open_image("tiffload", data, unlimited=True)  # its limit refuses one long strip
    if image.interpretation == "labs":
        colour = image[:3].colourspace("srgb")
        image = colour.bandjoin((image[3] >> 8 & 255).cast("uchar")) if image.bands > 3 else colour
    return vips.frames_of(image)


def write(frames: list[Photo], output: Output) -> bytes:
    tags = {Tag.Orientation: output.orientation}
    return pillow.save(frames, "TIFF", compression="tiff_deflate", tiffinfo=tags, dpi=output.dpi)
