"""Enlarges paint that is crisp already, with no network: it adds the photo's finest grain."""

import cv2

from mixergan.imaging import Pixels, resize
from mixergan.imaging.bands import for_each_band
from mixergan.pipeline.carry import local_mean
from mixergan.pipeline.fit import stretch

MOST_ENLARGED = 3.5  # beyond this, edges need another pass of the detail network
SHARPENING = 0.6  # makes up for the blur of enlarging
QUIET = 2.0**2  # the variance below which a texture cannot show how much of it was kept
USUAL_SHARE = 0.7  # of the grain, that is kept there


def brightness(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def shift_brightness(pixels: Pixels, before: Pixels, after: Pixels) -> None:
    """In place. Bytes hold no negative change, so it lightens and darkens in separate steps."""
    cv2.add(pixels, cv2.merge([cv2.subtract(after, before)] * 3), dst=pixels)
    cv2.subtract(pixels, cv2.merge([cv2.subtract(before, after)] * 3), dst=pixels)


def sharpened(pixels: Pixels, amount: float) -> Pixels:
    return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (3, 3), 0), -amount, 0)


def enlarge(paint: Pixels, coarse: Pixels, fine: Pixels) -> Pixels:
    """`coarse` and `fine` are the photo's brightness, at the paint's size and at the result's."""
    shape = fine.shape[0], fine.shape[1]
    share = stretch(share_kept(brightness(paint), coarse), shape)
    paint, smooth = resize(sharpened(paint, SHARPENING), shape), resize(coarse, shape)

    def apply(rows: slice) -> None:
        before, after = (cv2.multiply(x[rows], share[rows], scale=1 / 255) for x in (smooth, fine))
        shift_brightness(paint[rows], before, after)

    for_each_band(*shape, apply)
    return paint


def share_kept(paint: Pixels, photo: Pixels) -> Pixels:
    """How much of the photo's texture is in the paint, 0 to 255: fur stays, and old stripes go."""
    painted, seen = (cv2.subtract(x, cv2.blur(x, (5, 5)), dtype=cv2.CV_32F) for x in (paint, photo))
    covariance, variance = local_mean(painted * seen), local_mean(seen * seen)
    return cv2.divide(
        covariance + USUAL_SHARE * QUIET, variance + QUIET, scale=255, dtype=cv2.CV_8U
    )
