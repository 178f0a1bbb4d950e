"""Frames each subject for the painter, which works at one small size."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape, resize
from mixergan.pipeline.boxes import Box, gather, patches
from mixergan.pipeline.detail import LEAST_ENLARGED
from mixergan.pipeline.fit import Fit, at_most

MARGIN = 0.06  # on every side, as a share of the subject's size
MOST_ENLARGED = 1.8  # a smaller subject is shown with more of its surroundings
GROUPING_PIXELS = 2**15
COLOUR_BLUR = 3.5  # in the painter's pixels
BORDER = 0.04  # the share of each side of its canvas in which a painter works badly


class Group(NamedTuple):
    """Subjects that are painted together."""

    window: Box  # in the photo
    mask: Pixels  # spans the window, at a size of its own


def frame(subject: Box, bounds: Box, working: Shape) -> Box:
    """The window in which the painter sees a subject."""
    return subject.with_margin(MARGIN, math.prod(working) / MOST_ENLARGED**2, bounds)


def groups(mask: Pixels, bounds: Box, working: Shape) -> list[Group]:
    """Every pixel of the mask, which spans `bounds`, goes to exactly one group."""
    whole = Box.whole(mask.shape)
    coarse = resize(cv2.compare(mask, 0, cv2.CMP_GT), at_most(whole.shape, GROUPING_PIXELS))
    numbers, found = patches(cv2.dilate(cv2.compare(coarse, 0, cv2.CMP_GT), None))
    framed = [frame(box.placed(coarse.shape, bounds), bounds, working) for box, _ in found]
    windows, membership = gather(framed)
    owners = np.array([0, *membership], np.uint8)[numbers]

    def share(index: int, window: Box) -> Pixels:
        part = window.on_map(bounds, mask.shape).slices
        if len(windows) == 1:
            return mask[part]
        # The nearest neighbour of each of the window's pixels in `owners`.
        axes = zip(part, mask.shape, owners.shape, strict=True)
        rows, columns = (np.arange(s.start, s.stop) * small // large for s, large, small in axes)
        return mask[part] * (owners == index)[rows][:, columns]

    return [Group(window, share(index, window)) for index, window in enumerate(windows)]


def clear_of_borders(fit: Fit, mask: Pixels, window: Shape) -> Fit:
    """Where the subject runs out of its window, the canvas's border gets a mirror image of it."""
    if math.prod(window) < LEAST_ENLARGED**2 * math.prod(fit.canvas):
        return fit  # shrinking so small a subject would blur it
    down, across = (int(BORDER * side) for side in fit.canvas)
    edges = (mask[0], down), (mask[-1], down), (mask[:, 0], across), (mask[:, -1], across)
    return fit.inset(*(margin if edge.any() else 0 for edge, margin in edges))


def painter_input(small: Pixels, mask: Pixels, blur: float = 1.2, gain: float = 2.3) -> Pixels:
    """The mask, of any size, is made to reach a little past the subject, so as to leave no rim."""
    soft = cv2.GaussianBlur(resize(mask, (small.shape[0], small.shape[1])), (0, 0), blur)
    return cv2.merge([small, cv2.convertScaleAbs(soft, alpha=gain)])


def even_colour(paint: Pixels, mask: Pixels) -> Pixels:
    """Blurs the colour within the mask, not the brightness: bold patterns get colour fringes."""
    grey, *colour = cv2.split(cv2.cvtColor(paint, cv2.COLOR_RGB2YCrCb))
    inside = cv2.pow(mask / np.float32(255), 4)
    nearby = cv2.GaussianBlur(inside, (0, 0), COLOUR_BLUR)
    for plane in colour:
        mean = cv2.GaussianBlur(plane * inside, (0, 0), COLOUR_BLUR) / (nearby + 1e-6)
        plane[:] = plane + inside * (mean - plane) + 0.5
    evened = cv2.cvtColor(cv2.merge([grey, *colour]), cv2.COLOR_YCrCb2RGB)
    return cv2.copyTo(evened, mask, paint.copy())
