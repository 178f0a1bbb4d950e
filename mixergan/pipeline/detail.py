"""Enlarges the paint to the photo's size, with crisp edges and the photo's own grain."""

import math
from itertools import product

import cv2
import numpy as np

from mixergan.imaging import Pixels, resize
from mixergan.pipeline.boxes import Box
from mixergan.pipeline.fit import at_most, shrink
from mixergan.pipeline.network import Network

MOST_ENLARGED = 4  # in one pass of the network
LEAST_ENLARGED = 1.25  # below this a pass has nothing to add
MOST_PIXELS = 24e6  # in a pass. A larger photo's lens resolves no more than this anyway
TILE, OVERLAP = 288, 16  # tiles of one shape let both engines plan once, and skip the scenery
NOTCH = np.array([-1, 4, 10, 4, -1]) / 16


def brightness(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def without_chequer(pixels: Pixels) -> Pixels:
    """Removes what alternates from pixel to pixel: faint in the paint, but plain once enlarged."""
    return cv2.sepFilter2D(pixels, -1, NOTCH, NOTCH)


def is_worth_a_pass(paint: Pixels, photo: Pixels) -> bool:
    return photo.size >= LEAST_ENLARGED**2 * paint.size


def enlarge(network: Network, paint: Pixels, small: Pixels, photo: Pixels, mask: Pixels) -> Pixels:
    """`small` is the photo as the painter saw it. Only where `mask` is set is the result of use."""
    full, coarse = (photo.shape[0], photo.shape[1]), without_chequer(brightness(small))
    paint = without_chequer(paint)
    finest = at_most(full, MOST_PIXELS)
    while (scale := math.sqrt(3 * math.prod(finest) / paint.size)) >= LEAST_ENLARGED:
        is_last = scale <= MOST_ENLARGED * LEAST_ENLARGED
        shape = finest if is_last else at_most(finest, MOST_ENLARGED**2 * paint.size / 3)
        paint, grey = resize(paint, shape), brightness(shrink(photo, shape))
        refine(network, paint, [brightness(paint), grey, resize(coarse, shape)], mask)
        coarse = grey
    return resize(paint, full)


def refine(network: Network, paint: Pixels, planes: list[Pixels], mask: Pixels) -> None:
    """Changes the paint's brightness in place. Its colour stays smooth, as a JPEG's is."""
    bounds, side = Box.whole(paint.shape), network.shapes[0][0]
    step = side - 2 * OVERLAP
    for top, left in product(*(range(0, length, step) for length in bounds.shape)):
        inner = Box(left, top, left + step, top + step) & bounds
        if not mask[inner.placed(bounds.shape, Box.whole(mask.shape)).slices].any():
            continue
        outer = Box(left - OVERLAP, top - OVERLAP, left + step + OVERLAP, top + step + OVERLAP)
        seen = outer & bounds
        at = seen.within(outer)
        border = at.top, side - at.bottom, at.left, side - at.right, cv2.BORDER_REFLECT
        tile = cv2.copyMakeBorder(cv2.merge([plane[seen.slices] for plane in planes]), *border)
        after = network.run(tile).picture[..., 0][inner.within(outer).slices]
        change = cv2.subtract(after, planes[0][inner.slices], dtype=cv2.CV_16S)
        target = paint[inner.slices]
        cv2.add(target, cv2.merge([change] * 3), dst=target, dtype=cv2.CV_8U)
