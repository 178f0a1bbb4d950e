"""Colours that a file states by numbers and not by a profile: ITU-T H.273 codes, and PNG's gamma.

The codes are what HEIC and AVIF call `nclx`, and PNG `cICP`. They include HDR.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mixergan.imaging.photo import Pixels

Conversion = Callable[[NDArray[Any]], Pixels]
Curve = Literal["srgb", "pq", "hlg"] | float  # a number is the power that gives linear light
Primaries = tuple[float, ...]  # x and y of white, red, green and blue

D65 = 0.3127, 0.329
SRGB = *D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06
P3 = 0.68, 0.32, 0.265, 0.69, 0.15, 0.06
PRIMARIES: dict[int, Primaries] = {
    4: (0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),  # NTSC of 1953
    5: (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # PAL
    6: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # NTSC
    9: (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, *P3),  # cinema
    12: (*D65, *P3),  # Display P3
}
# The curves of SDR video are missing on purpose: browsers show still pictures with them as sRGB.
CURVES: dict[int, Curve] = {4: 2.2, 5: 2.8, 8: 1.0, 16: "pq", 17: 2.6, 18: "hlg"}

BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
BT2020_LUMINANCE = np.array([[0.2627, 0.678, 0.0593]] * 3)
WHITE = 2**14  # in linear light, leaving room in 16 bits for colours outside sRGB
WHITE_NITS = 203  # where HDR puts a sheet of white paper (ITU-R BT.2408)
KNEE = 0.25  # the share of white above which HDR's highlights are compressed


class ColourCodes(NamedTuple):
    primaries: Primaries = SRGB
    curve: Curve = "srgb"

    @classmethod
    def from_h273(cls, primaries: int, transfer: int) -> "ColourCodes":
        return cls(PRIMARIES.get(primaries, SRGB), CURVES.get(transfer, "srgb"))

    @classmethod
    def from_png(cls, gamma: float | None, primaries: Primaries | None) -> "ColourCodes":
        if not primaries or min(primaries[1::2]) <= 0 or np.allclose(primaries, SRGB, atol=0.002):
            primaries = SRGB
        # 1/2.2 is how a PNG says sRGB. A gamma of 1 with no primaries of its own is read as
        # "no correction", as ImageMagick reads it.
        if not gamma or abs(gamma * 2.2 - 1) < 0.02 or (gamma == 1 and primaries is SRGB):
            return cls(primaries)
        return cls(primaries, 1 / gamma)

    @property
    def is_hdr(self) -> bool:
        return self.curve in ("pq", "hlg")


@lru_cache(maxsize=16)
def light_table(curve: Curve, levels: int) -> NDArray[np.float32]:
    """The linear light of each level. White is 1, but HLG gives the scene's light, up to 1."""
    signal = np.linspace(0, 1, levels)
    match curve:
        case "srgb":
            light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
        case "pq":  # this and the next are from ITU-R BT.2100
            root = signal ** (1 / 78.84375)
            ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
            light = ratio ** (1 / 0.1593017578125) * 10_000 / WHITE_NITS
        case "hlg":
            bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
            light = np.where(signal <= 0.5, signal**2 / 3, bright)
        case _:
            light = signal**curve
    return light.astype(np.float32)


SRGB_LEVELS = np.interp(np.arange(2**16), WHITE * light_table("srgb", 4081), np.arange(4081) / 16)
SRGB_LEVELS = np.rint(SRGB_LEVELS).astype(np.uint8)  # of each amount of light


def matrix_to_srgb(primaries: Primaries) -> NDArray[np.floating]:
    def to_cones(xy: Primaries) -> NDArray[np.floating]:
        """To the eye's three responses, scaled so that the space's own white gives ones."""
        x, y = np.array(xy[::2]), np.array(xy[1::2])
        cones = BRADFORD @ np.array([x, y, 1 - x - y])
        colours = cones[:, 1:] / cones[:, :1]
        return colours * np.linalg.lstsq(colours, np.ones(3))[0]

    return np.linalg.solve(to_cones(SRGB), to_cones(primaries))


def through_light(curve: Curve, matrix: NDArray[np.floating], levels: int = 256) -> Conversion:
    to_light = np.rint(WHITE * light_table(curve, levels)).astype(np.uint16)
    return lambda rgb: cv2.LUT(cv2.transform(cv2.LUT(rgb, to_light), matrix), SRGB_LEVELS)


def conversion_from_codes(codes: ColourCodes, sample: NDArray[Any]) -> Conversion:
    """For a picture in RGB of 8 or 16 bits, of which `sample` is a small copy."""
    matrix, levels = matrix_to_srgb(codes.primaries), 256**sample.itemsize
    if not codes.is_hdr:
        return through_light(codes.curve, matrix, levels)

    def to_light(rgb: NDArray[Any]) -> NDArray[np.float32]:
        light = cv2.LUT(rgb, light_table(codes.curve, levels))
        if codes.curve == "hlg":  # as a display of 1,000 nits shows it
            light *= cv2.transform(light, BT2020_LUMINANCE) ** 0.2 * (1000 / WHITE_NITS)
        return cv2.transform(light, matrix)

    # Reinhard's curve takes the picture's own peak to white, so a picture with nothing brighter
    # than white is left as it is. It scales the three channels alike, which keeps their hue.
    peak = max(1, float(np.percentile(to_light(sample).max(2), 99.99)))
    room = (peak - KNEE) / (1 - KNEE)

    def tone_map(rgb: NDArray[Any]) -> Pixels:
        red, green, blue = cv2.split(light := to_light(rgb))
        brightest = np.maximum(np.maximum(red, green), np.maximum(blue, KNEE))
        excess = (brightest - KNEE) / (1 - KNEE)
        shown = KNEE + (1 - KNEE) * excess * (1 + excess / room**2) / (1 + excess)
        gain = cv2.merge([WHITE * shown / brightest] * 3)
        return cv2.LUT(cv2.multiply(light, gain, dtype=cv2.CV_16U), SRGB_LEVELS)

    return tone_map
