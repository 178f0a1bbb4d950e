"""WebP."""

from collections.abc import Iterator

import cv2
import numpy as np
import pyvips

from mixergan.imaging import exif
from mixergan.imaging.formats import vips
from mixergan.imaging.formats.base import Output, Samples, Source
from mixergan.imaging.photo import Photo, Shape


def read_header(data: bytes) -> Source:
    image = vips.open_image("webpload", data)
    count, has_alpha = vips.field(image, "n-pages", 1), image.bands == 4
    tags = exif.read_directory(vips.field(image, "exif-data", b"")).values
    lossless, area = is_lossless(data), image.width * image.height

    def load(_: Shape) -> Iterator[Samples]:
        if count > 1:
            return vips.frames_of(vips.open_image("webpload", data, n=-1))
        return iter([Samples(decode_still(data, has_alpha))])

    if count > 1:  # each frame is decoded whole, and then drawn on a canvas
        memory = vips.decoding_bytes((count * image.height, image.width), 4) + 24 * area
    else:  # OpenCV copies its result, and opacity is unpacked whole beside it
        memory = area * (10 if has_alpha else 7)
    return Source(
        format="webp",
        shape=(image.height, image.width),
        load=load,
        decoding_bytes=memory,
        has_alpha=has_alpha,
        frame_count=count,
        plays=vips.field(image, "loop", 0),
        colours=vips.field(image, "icc-profile-data"),
        orientation=exif.orientation_of(tags),
        dpi=exif.dpi_of(tags),
        lossless=lossless,
    )


def is_lossless(data: bytes) -> bool:
    """Whether its first frame is."""
    at = 12
    for _ in range(8):
        name, size = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8], "little")
        if name in (b"VP8 ", b"VP8L"):
            return name == b"VP8L"
        at += 24 if name == b"ANMF" else 8 + size + size % 2  # a frame's chunks are inside it
    return False


def decode_still(data: bytes, has_alpha: bool) -> np.ndarray:
    """OpenCV draws on no canvas, so it takes half the time of Pillow or libvips."""
    opaque = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    values = cv2.imdecode(np.frombuffer(data, "u1"), cv2.IMREAD_UNCHANGED if has_alpha else opaque)
    if values is None:
        raise ValueError("its pixels cannot be decoded")
    if has_alpha:
        return cv2.cvtColor(values, cv2.COLOR_BGRA2RGBA)
    return values


def write(frames: list[Photo], output: Output) -> bytes:
    image, keep = vips.join_frames(frames, output), "none"
    if exif.make_exif(output.orientation, output.dpi):  # libvips writes its own, from these
        across, down = output.dpi or (72, 72)
        image, keep = image.copy(xres=across / 25.4, yres=down / 25.4), "exif"
        image.set_type(pyvips.GValue.gint_type, "orientation", output.orientation)
    if output.lossless:  # then Q is the effort spent on a smaller file
        return image.webpsave_buffer(lossless=True, Q=0, effort=1, keep=keep)
    # Effort 1 is a quarter faster, but has failed on a grainy picture of 108 MP.
    return image.webpsave_buffer(Q=output.quality, effort=2, keep=keep)
