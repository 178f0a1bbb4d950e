"""Snaps a coarse mask to the photo's own edges, and lays the paint over the photo through it."""

import cv2
import numpy as np

from mixergan.imaging import Pixels
from mixergan.imaging.bands import for_each_band
from mixergan.pipeline.carry import LocalFit, dot, enlarge, local_mean, to_planes
from mixergan.pipeline.fit import at_most, shrink, stretch

FITTED_PIXELS, SNAPPED_PIXELS = 160**2, 1024**2
# The fitted mask's values at which the paint starts to show, and is opaque. Both lean outwards:
# a rim of the old coat is worse than paint that reaches a pixel too far.
CLEAR, OPAQUE = 0.15, 0.42


def snap(mask: Pixels, photo: Pixels) -> Pixels:
    """The paint's opacity, by a guided filter: nearby, the mask is a linear function of colour."""
    shape = at_most((photo.shape[0], photo.shape[1]), SNAPPED_PIXELS)
    # Sampling is five times as fast as averaging, and up to half the size it skips no pixel.
    photo = shrink(photo, shape) if len(photo) >= 2 * shape[0] else stretch(photo, shape)
    coarse = at_most(shape, FITTED_PIXELS)
    fit = LocalFit(to_planes(shrink(photo, coarse)))
    (given,) = to_planes(shrink(mask, coarse))
    given /= 255
    slopes = fit.slopes(fit.covariances(given))
    offset = local_mean(given) - dot(slopes, fit.means)

    fitted = enlarge(local_mean(offset), shape)
    for slope, plane in zip(slopes, cv2.split(photo), strict=True):
        cv2.accumulateProduct(enlarge(local_mean(slope), shape), plane.astype(np.float32), fitted)
    # Where colour tells nothing, as on a thin leg or a black stripe, the mask as given has a say.
    cv2.max(fitted, enlarge(given * np.float32(OPAQUE + 0.05), shape), dst=fitted)
    gain = 255 / (OPAQUE - CLEAR)
    return cv2.addWeighted(fitted, gain, fitted, 0, -gain * CLEAR, dtype=cv2.CV_8U)


def lay_over(paint: Pixels, opacity: Pixels, strength: float, *, onto: Pixels) -> None:
    """In place. Where the opacity is 0 the photo keeps its exact values."""
    if strength != 1:
        opacity = cv2.convertScaleAbs(opacity, alpha=strength)
    opacity = stretch(opacity, (onto.shape[0], onto.shape[1]))

    def apply(rows: slice) -> None:
        left, _, width, _ = cv2.boundingRect(opacity[rows])
        if opacity[rows].min() == 255:
            onto[rows] = paint[rows]
        elif width:
            part = rows, slice(left, left + width)
            share = cv2.merge([opacity[part]] * 3)
            kept = cv2.multiply(onto[part], ~share, scale=1 / 255)
            cv2.add(kept, cv2.multiply(paint[part], share, scale=1 / 255), dst=onto[part])

    for_each_band(len(onto), onto.shape[1], apply)
