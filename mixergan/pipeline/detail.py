"""Enlarges the paint to the photo's size, with crisp edges and the photo's own grain."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape, resize
from mixergan.imaging.bands import map_on_cores
from mixergan.pipeline import grain
from mixergan.pipeline.boxes import Box
from mixergan.pipeline.fit import at_most, shrink, stretch
from mixergan.pipeline.grain import brightness, shift_brightness
from mixergan.pipeline.network import Network

MOST_ENLARGED = 4  # in one pass of the network
LEAST_ENLARGED = 1.25  # below this a pass has nothing to add
MOST_PIXELS = 24e6  # in a pass. A larger photo's lens resolves no more than this anyway
MOST_SHARPENED = 1.2  # the strongest sharpening that shrunken paint gets
RIM = 2  # pixels along the outline, in which sharpening would draw a halo
TILE, OVERLAP = 288, 16  # tiles of one shape let both engines plan once, and skip the scenery
STRIDE = 4  # the network thinks at a quarter of the size, where the paint's content lies
NOTCH = np.array([-1, 4, 10, 4, -1]) / 16
# Paint is softer than the shrunken photos that the network learns to restore, so serving lifts its
# finest stripes. Much more would put a line down the middle of the broad ones.
LIFTED_NOTCH = NOTCH + 0.6 * np.array([-1, 0, 2, 0, -1]) / 16


def without_chequer(pixels: Pixels, kernel: np.ndarray = NOTCH) -> Pixels:
    """Removes what alternates from pixel to pixel: faint in the paint, but plain once enlarged."""
    return cv2.sepFilter2D(pixels, -1, kernel, kernel)


def shrink_crisply(paint: Pixels, mask: Pixels, shape: Shape) -> Pixels:
    """Shrinking greys fine stripes, so the more they shrink, the more they are sharpened."""
    zoom = math.sqrt(paint.size / 3 / math.prod(shape))
    paint = resize(paint, shape)
    crisp = grain.sharpened(paint, MOST_SHARPENED * min(max(1.6 * (zoom - 1), 0), 1))
    inside = cv2.erode(cv2.compare(stretch(mask, shape), 240, cv2.CMP_GT), None, iterations=RIM)
    return cv2.copyTo(crisp, inside, paint.copy())


def enlarge(network: Network, paint: Pixels, small: Pixels, photo: Pixels, mask: Pixels) -> Pixels:
    """`small` is the photo as the painter saw it. Only where `mask` is set is the result of use."""
    full = photo.shape[0], photo.shape[1]
    if photo.size < LEAST_ENLARGED**2 * paint.size:
        # Adding the photo's own detail would bring the old coat back.
        return shrink_crisply(paint, mask, full)
    paint, coarse = (without_chequer(x, LIFTED_NOTCH) for x in (paint, brightness(small)))
    finest = at_most(full, MOST_PIXELS)
    finest_grey = brightness(shrink(photo, finest))
    while (scale := math.sqrt(3 * math.prod(finest) / paint.size)) >= LEAST_ENLARGED:
        is_last = scale <= MOST_ENLARGED * LEAST_ENLARGED
        shape = finest if is_last else at_most(finest, MOST_ENLARGED**2 * paint.size / 3)
        squares = cover(stretch(mask, shape), network.shapes[0][0] - 2 * OVERLAP)
        paint, grey = resize(paint, shape), shrink(finest_grey, shape)
        refine(network, paint, [brightness(paint), grey, resize(coarse, shape)], squares)
        coarse = grey
        if not is_last and scale <= MOST_ENLARGED * grain.MOST_ENLARGED:
            paint = grain.enlarge(paint, coarse, finest_grey)
    return resize(paint, full)


def cover(mask: Pixels, side: int) -> list[Box]:
    """Squares that hold all of the mask between them, and do not overlap."""

    def starts(is_set: Pixels) -> Iterator[int]:
        places = np.flatnonzero(is_set)
        while len(places):
            yield (start := int(places[0]) // STRIDE * STRIDE)
            places = places[places >= start + side]

    return [
        Box(left, top, left + side, top + side) & Box.whole(mask.shape)
        for top in starts(mask.max(1))
        for left in starts(mask[top : top + side].max(0))
    ]


def refine(network: Network, paint: Pixels, planes: list[Pixels], squares: list[Box]) -> None:
    """Changes the paint's brightness in place. Its colour stays smooth, as a JPEG's is."""
    bounds, side = Box.whole(paint.shape), network.shapes[0][0]

    def refine_square(inner: Box) -> None:
        left, top = inner.left - OVERLAP, inner.top - OVERLAP
        outer = Box(left, top, left + side, top + side)
        seen = outer & bounds
        at = seen.within(outer)
        border = at.top, side - at.bottom, at.left, side - at.right, cv2.BORDER_REFLECT
        tile = cv2.copyMakeBorder(cv2.merge([plane[seen.slices] for plane in planes]), *border)
        after = network.run(tile).picture[..., 0][inner.within(outer).slices]
        shift_brightness(paint[inner.slices], planes[0][inner.slices], after)

    list(map_on_cores(refine_square, squares))
