"""Pillow: a caller's own images, BMP, and the files of other formats that it reads best."""

import io
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np
from PIL import Image, JpegImagePlugin

from mixergan.imaging import exif
from mixergan.imaging.bands import for_each_band
from mixergan.imaging.colour_codes import ColourCodes
from mixergan.imaging.formats.base import Output, Samples, Source
from mixergan.imaging.photo import Photo
from mixergan.naming import FileFormat

Image.init()

KEPT_FORMATS: dict[str | None, FileFormat] = {
    "JPEG": "jpeg",
    "MPO": "jpeg",
    "PNG": "png",
    "WEBP": "webp",
}


def open_image(format: str, data: bytes) -> Any:
    """`Image.open` would apply Pillow's limit on pixels, which is global. We have our own."""
    return Image.OPEN[format][0](io.BytesIO(data), "")


def samples_of(image: Image.Image) -> Samples:
    """Band by band, since `np.asarray` of a whole image holds two more copies of it."""
    image.load()
    is_deep = image.mode[0] in "IF"
    if is_deep or image.mode == "CMYK":
        mode = image.mode
    else:
        is_grey = Image.getmodebase(image.mode) == "L"
        mode = ("L" if is_grey else "RGB") + "A" * image.has_transparency_data

    def band(rows: slice) -> np.ndarray:
        values = np.asarray(image.crop((0, rows.start, image.width, rows.stop)).convert(mode))
        if is_deep and "transparency" in image.info:
            return np.dstack([values, np.where(values == image.info["transparency"], 0, 65_535)])
        return values

    first = np.asarray(image.crop((0, 0, 1, 1)).convert(mode))
    values = np.empty((image.height, *band(slice(0, 1)).shape[1:]), first.dtype.newbyteorder("="))
    for_each_band(image.height, image.width, lambda rows: values.__setitem__(rows, band(rows)))
    return Samples(values, image.info.get("duration", 0), is_cmyk=mode == "CMYK")


def frames_of(format: str, data: bytes, frames: range = range(1)) -> Iterator[Samples]:
    with closing(open_image(format, data)) as image:
        for index in frames:
            image.seek(index)
            samples = samples_of(image)
            if index == frames[-1]:
                image.close()  # frees Pillow's copy before the next one is made
            yield samples


def from_image(image: Image.Image) -> Source:
    """Of an animation, the frame that the caller has moved to."""
    image.load()
    orientation, dpi, info = 1, None, image.info
    with suppress(Exception):  # broken metadata does not spoil the picture
        orientation = exif.orientation_of(dict(image.getexif()))
        dpi = exif.plausible(*map(float, info["dpi"]))
    subsampled = image.format in ("HEIF", "AVIF")
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        subsampled = JpegImagePlugin.get_sampling(image) > 0 or image.mode == "L"
    return Source(
        format=KEPT_FORMATS.get(image.format),
        shape=(image.height, image.width),
        load=lambda _: iter([samples_of(image)]),
        decoding_bytes=0,  # the memory is the caller's to judge
        has_alpha=image.has_transparency_data,
        colours=colours_of(info),
        orientation=orientation,
        dpi=dpi,
        subsampled=subsampled,
    )


def colours_of(info: dict[Any, Any]) -> bytes | ColourCodes | None:
    """From the `info` of Pillow or of pillow-heif."""
    if info.get("icc_profile") or "srgb" in info:
        return info.get("icc_profile")
    if nclx := info.get("nclx_profile"):
        return ColourCodes.from_h273(nclx["color_primaries"], nclx["transfer_characteristics"])
    return ColourCodes.from_png(info.get("gamma"), info.get("chromaticity"))


def read_bmp_header(data: bytes) -> Source:
    image = open_image("BMP", data)
    return Source(
        format="bmp",
        shape=(image.height, image.width),
        load=lambda _: frames_of("BMP", data),
        decoding_bytes=8 * image.width * image.height,
        has_alpha=image.has_transparency_data,
        dpi=exif.plausible(*image.info.get("dpi", (0, 0))),
    )


def save(frames: list[Photo], format: str, **options: Any) -> bytes:
    """An option that is None is left out."""
    first, *others = (photo.to_image() for photo in frames)
    given = {name: value for name, value in options.items() if value is not None}
    first.save(buffer := io.BytesIO(), format, append_images=others, **given)
    return buffer.getvalue()


def write_bmp(frames: list[Photo], output: Output) -> bytes:
    return save(frames, "BMP", dpi=output.dpi)
