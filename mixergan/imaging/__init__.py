"""Files to upright sRGB pixels, and back."""

from mixergan.imaging.decode import decode, read
from mixergan.imaging.encode import choose_format, encode, plan_mirror, plan_output
from mixergan.imaging.formats.base import Output, Source
from mixergan.imaging.photo import Photo, Pixels, Shape, resize
from mixergan.imaging.signatures import identify, is_other_file
from mixergan.imaging.source import ImageInput, open_source
from mixergan.limits import Limits

__all__ = [
    "ImageInput",
    "Limits",
    "Output",
    "Photo",
    "Pixels",
    "Shape",
    "Source",
    "choose_format",
    "decode",
    "encode",
    "identify",
    "is_other_file",
    "open_source",
    "plan_mirror",
    "plan_output",
    "read",
    "resize",
]
