"""From a decoder's samples, of any depth and colour space, to 8-bit sRGB and opacity."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mixergan.imaging.bands import for_each_band
from mixergan.imaging.colour_codes import ColourCodes, Conversion, conversion_from_codes
from mixergan.imaging.formats.base import Samples
from mixergan.imaging.photo import Photo, Pixels, multiply_by_alpha
from mixergan.imaging.profiles import conversion_from_profile

CHANNELS = {"L": 1, "RGB": 3, "CMYK": 4}


def to_srgb(samples: Samples, colours: bytes | ColourCodes | None) -> Photo:
    """Samples that are 8-bit RGB already are converted in place."""
    values = np.atleast_3d(samples.values)
    height, width, channels = values.shape
    mode = "CMYK" if samples.is_cmyk else "L" if channels < 3 else "RGB"
    convert = choose_conversion(values, mode, colours)
    if channels == 3 and values.dtype == np.uint8 and values.flags.carray:
        if convert:
            for_each_band(
                height, width, lambda rows: np.copyto(values[rows], convert(values[rows]))
            )
        return Photo(values, None, samples.duration)

    count, white = CHANNELS[mode], white_level(values)
    pixels = np.empty((height, width, 3), np.uint8)
    alpha = np.empty((height, width), np.uint8) if channels > count else None
    # Eight bits of HDR or of linear light would leave steps in the result.
    keeps_depth = bool(convert) and isinstance(colours, ColourCodes) and values.dtype == np.uint16

    def fill(rows: slice) -> None:
        planes = cv2.split(values[rows] if keeps_depth else to_eight_bits(values[rows], white))
        colour = cv2.merge(planes[:count])
        pixels[rows] = convert(colour) if convert else to_rgb(colour)
        if alpha is not None:
            alpha[rows] = to_eight_bits(planes[count], white)

    for_each_band(height, width, fill)
    if alpha is None or alpha.min() == 255:
        return Photo(pixels, None, samples.duration)
    if samples.is_premultiplied:
        multiply_by_alpha(pixels, alpha, undo=True)
    return Photo(pixels, alpha, samples.duration)


def choose_conversion(
    values: NDArray[Any], mode: str, colours: bytes | ColourCodes | None
) -> Conversion | None:
    if isinstance(colours, bytes):
        return conversion_from_profile(colours, mode)
    if colours in (None, ColourCodes()) or mode == "CMYK":
        return None
    steps = len(values) // 256 + 1, values.shape[1] // 256 + 1
    sample = values[:: steps[0], :: steps[1], : CHANNELS[mode]]
    from_rgb = conversion_from_codes(colours, to_rgb(np.ascontiguousarray(sample)))
    return lambda colour: from_rgb(to_rgb(colour))


def to_rgb(colour: NDArray[Any]) -> NDArray[Any]:
    """With no profile to go by."""
    match np.atleast_3d(colour).shape[2]:
        case 1:
            return cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB)
        case 4:
            *paper, black = cv2.split(~colour)
            return cv2.multiply(cv2.merge(paper), cv2.merge([black] * 3), scale=1 / 255)
    return colour


def white_level(values: NDArray[Any]) -> float:
    """Floats and 32-bit integers have no fixed white, so the brightest value has to tell."""
    if values.dtype.kind != "f" and values.itemsize < 4:
        return np.iinfo(values.dtype).max
    brightest = float(np.fmax.reduce(values, axis=None))
    # Floats that run to 1 often have highlights above it.
    ranges = {16: 1} if values.dtype.kind == "f" else {}
    ranges |= {382: 255, 98_302: 2**16 - 1, 2**31: 2**31 - 1}
    return next((white for most, white in ranges.items() if brightest < most), 2**32 - 1)


def to_eight_bits(values: NDArray[Any], white: float) -> Pixels:
    if values.dtype == np.uint8:
        return values
    if values.dtype == np.uint16:
        return cv2.convertScaleAbs(values, alpha=255 / white)
    return np.nan_to_num(values * (255 / white) + 0.5).clip(0, 255).astype(np.uint8)
