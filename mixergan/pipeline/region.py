"""The caller's own say in where to edit: a box, a mask, or both."""

from typing import NamedTuple

import cv2

from mixergan.errors import ImageError, OptionError
from mixergan.imaging import ImageInput, Limits, Pixels, Shape, Source, decode, open_source, resize
from mixergan.imaging.photo import multiply_by_alpha
from mixergan.options import Options
from mixergan.pipeline.boxes import Box


class Region(NamedTuple):
    """In the pixels of the decoded photo."""

    box: Box
    mask: Pixels | None = None  # spans the box


def upright(shape: Shape, source: Source) -> Shape:
    return (shape[1], shape[0]) if source.orientation > 4 else shape


def size(shape: Shape) -> str:
    return f"{shape[1]}x{shape[0]}"


def check_box(source: Source, options: Options) -> None:
    shape = upright(source.shape, source)
    if options.corners and Box(*options.corners) | Box.whole(shape) != Box.whole(shape):
        raise OptionError(f"The box {options.box} reaches outside the {size(shape)} picture.")


def open_mask(mask: ImageInput, source: Source, options: Options, limits: Limits) -> Source:
    """Reads only its header. It may have the size of the picture, or of the result."""
    try:
        opened = open_source(mask, limits)
    except ImageError as error:
        raise unreadable(error) from None
    shape, wanted = upright(opened.shape, opened), upright(source.shape, source)
    if shape not in (wanted, upright(source.shrunk_shape(options.max_side), source)):
        raise OptionError(
            f"The mask is {size(shape)}, and has to be {size(wanted)} like the picture."
        )
    return opened


def unreadable(error: ImageError) -> OptionError:
    return OptionError(f"The mask cannot be read. {error}")


def decode_region(source: Source, options: Options, mask: Source | None) -> Region:
    whole = Box.whole(upright(source.shrunk_shape(options.max_side), source))
    box = (
        Box(*options.corners).placed(upright(source.shape, source), whole)
        if options.corners
        else whole
    )
    if mask is None:
        return Region(box)
    try:
        picture = decode(mask, most_frames=1)[0]
    except ImageError as error:
        raise unreadable(error) from None
    if picture.alpha is not None:  # what is transparent is not white
        multiply_by_alpha(picture.pixels, picture.alpha)
    grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    if 0 < (lightest := grey.max()) < 128:
        raise OptionError(
            f"The mask has no white: its lightest value is {lightest} of 255. Make the subject "
            "white, and the rest black."
        )
    # A mask that was saved as a JPEG has faint specks in its black and in its white.
    grey = cv2.addWeighted(grey, 255 / 223, grey, 0, -16 * 255 / 223)
    return Region(box, resize(grey, whole.shape)[box.slices])
