"""Bytes to upright sRGB pixels and back, and carrying an edit up to full size."""

from mixergan.imaging.decode import decode, read
from mixergan.imaging.encode import choose_format, encode
from mixergan.imaging.photo import Photo, Pixels, Shape, resize
from mixergan.imaging.source import ImageInput, Source, open_source
from mixergan.limits import Limits

__all__ = [
    "ImageInput",
    "Limits",
    "Photo",
    "Pixels",
    "Shape",
    "Source",
    "choose_format",
    "decode",
    "encode",
    "open_source",
    "read",
    "resize",
]
