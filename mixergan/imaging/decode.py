"""From a source to upright sRGB pixels."""

from itertools import islice

from mixergan.imaging.colour import to_srgb
from mixergan.imaging.exif import turn_upright
from mixergan.imaging.formats.base import Source
from mixergan.imaging.photo import Photo
from mixergan.imaging.source import ImageInput, open_source, reporting_damage
from mixergan.limits import Limits


def read(image: ImageInput, limits: Limits | None = None) -> Photo:
    """The picture, or the first frame of an animation."""
    source = open_source(image, limits := limits or Limits())
    limits.check_memory(source.decoding_bytes)
    return decode(source, most_frames=1)[0]


def decode(
    source: Source, max_side: int | None = None, *, most_frames: int | None = None
) -> list[Photo]:
    """The frames. A still picture has one."""
    shape = source.shrunk_shape(max_side)
    with reporting_damage(source.format):
        frames = [to_srgb(x, source.colours) for x in islice(source.load(shape), most_frames)]
    for photo in frames:  # only now, when the decoder has freed its memory
        photo.shrink(shape)
        photo.pixels = turn_upright(photo.pixels, source.orientation)
        if photo.alpha is not None:
            photo.alpha = turn_upright(photo.alpha, source.orientation)
    return frames
