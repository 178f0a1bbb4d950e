"""From pixels to a file. No metadata of the input is copied, so none can leak."""

from collections.abc import Callable
from dataclasses import replace

from mixergan.errors import OptionError
from mixergan.imaging.exif import turn_as_stored
from mixergan.imaging.formats import gif, heif, jpeg, png_writer, tiff, webp
from mixergan.imaging.formats.base import Output, Source
from mixergan.imaging.formats.pillow import write_bmp
from mixergan.imaging.photo import Photo
from mixergan.naming import FileFormat

DEFAULT_QUALITY = 95
LONGEST_SIDE = {"jpeg": 65_500, "webp": 16_383}

WRITERS: dict[FileFormat, Callable[[list[Photo], Output], bytes]] = {
    "jpeg": jpeg.write,
    "png": png_writer.write,
    "webp": webp.write,
    "avif": heif.write_avif,
    "heif": heif.write_heic,
    "gif": gif.write,
    "tiff": tiff.write,
    "bmp": write_bmp,
}


def choose_format(
    source: Source, asked: FileFormat | None, side: int, *, transparent: bool
) -> FileFormat:
    """The format that was asked for, or else the nearest to the source's that browsers show."""
    if asked:
        chosen = asked
    elif source.format == "jpeg" or source.format == "png" or source.format == "webp":
        chosen = source.format
    elif source.frame_count > 1:
        chosen = "gif" if source.format == "gif" else "webp"
    else:
        chosen = "png" if transparent or side > LONGEST_SIDE["jpeg"] else "jpeg"

    if chosen == "jpeg" and source.frame_count > 1:
        raise OptionError(
            f"A jpeg file holds one frame, and this animation has {source.frame_count}. "
            "Ask for webp or png, or for no format."
        )
    if side > LONGEST_SIDE.get(chosen, side):
        raise OptionError(
            f"A {chosen} file holds at most {LONGEST_SIDE[chosen]} px a side, and this picture has "
            f"{side}. Set max_side, or another format."
        )
    return chosen


def plan_output(source: Source, format: FileFormat, quality: int | None = None) -> Output:
    return Output(
        format=format,
        quality=quality or DEFAULT_QUALITY,
        lossless=source.lossless and quality is None,
        subsampled=source.subsampled,
        dpi=source.dpi[::-1] if source.dpi and source.orientation > 4 else source.dpi,
        plays=source.plays,
    )


def plan_mirror(source: Source, quality: int | None = None) -> Output:
    """For a file that can stand in for the source: its format, and its pixels stored its way."""
    output = plan_output(source, source.format or "png", quality)
    return replace(output, orientation=source.orientation, dpi=source.dpi)


def encode(frames: list[Photo], output: Output) -> bytes:
    """It may change the frames."""
    for photo in frames:
        photo.pixels = turn_as_stored(photo.pixels, output.orientation)
        if photo.alpha is not None:
            photo.alpha = turn_as_stored(photo.alpha, output.orientation)
    return WRITERS[output.format](frames, output)
