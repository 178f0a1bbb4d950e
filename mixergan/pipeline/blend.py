"""Snaps a coarse mask to the photo's own edges, and lays the paint over the photo through it."""

import cv2
import numpy as np

from mixergan.imaging import Pixels, resize
from mixergan.imaging.bands import for_each_band
from mixergan.pipeline.carry import enlarge, local_mean, local_slopes, to_planes
from mixergan.pipeline.fit import at_most, shrink

FITTED_PIXELS, SNAPPED_PIXELS = 160**2, 1024**2
# The fitted mask's values at which the paint starts to show, and is opaque. Both lean outwards:
# a rim of the old coat is worse than paint that reaches a pixel too far.
CLEAR, OPAQUE = 0.15, 0.42


def snap(mask: Pixels, photo: Pixels) -> Pixels:
    """The paint's opacity, by a guided filter: nearby, the mask is a linear function of colour."""
    shape = at_most((photo.shape[0], photo.shape[1]), SNAPPED_PIXELS)
    photo, coarse = shrink(photo, shape), at_most(shape, FITTED_PIXELS)
    colour, given = to_planes(shrink(photo, coarse)), to_planes(resize(mask, coarse))
    given /= 255
    slopes = local_slopes(colour, given)[0][0]
    offset = local_mean(given)[0] - (slopes * local_mean(colour)).sum(0)

    fitted = enlarge(local_mean(offset), shape)
    for slope, plane in zip(local_mean(slopes), cv2.split(photo), strict=True):
        cv2.accumulateProduct(enlarge(slope, shape), plane.astype(np.float32), fitted)
    # Where colour tells nothing, as on a thin leg or a black stripe, the mask as given has a say.
    fitted = cv2.max(fitted, enlarge(given[0] * np.float32(OPAQUE + 0.05), shape))
    gain = 255 / (OPAQUE - CLEAR)
    return cv2.addWeighted(fitted, gain, fitted, 0, -gain * CLEAR, dtype=cv2.CV_8U)


def lay_over(paint: Pixels, opacity: Pixels, strength: float, *, onto: Pixels) -> None:
    """In place. Where the opacity is 0 the photo keeps its exact values."""
    opacity = stretch(opacity, onto)

    def apply(rows: slice) -> None:
        left, _, width, _ = cv2.boundingRect(opacity[rows])
        if width:
            part = rows, slice(left, left + width)
            change = cv2.subtract(paint[part], onto[part], dtype=cv2.CV_16S)
            share = cv2.cvtColor(opacity[part], cv2.COLOR_GRAY2RGB).astype(np.int16)
            change = cv2.multiply(change, share, scale=strength / 255)
            cv2.add(onto[part], change, dst=onto[part], dtype=cv2.CV_8U)

    for_each_band(len(onto), onto.shape[1], apply)


def stretch(opacity: Pixels, over: Pixels) -> Pixels:
    return cv2.resize(opacity, over.shape[1::-1]) if opacity.shape != over.shape[:2] else opacity
