"""Finds the subjects: a look at the whole photo, and then a closer one at each candidate."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mixergan.imaging import Pixels, Shape
from mixergan.pipeline.boxes import Box, gather, patches
from mixergan.pipeline.fit import Fit, at_most, shrink
from mixergan.pipeline.network import Network

LOGIT_RANGE = 8  # the finder's bytes stand for logits from minus this to plus this
MASK_PIXELS = 2**20
LONGEST_VIEW = 2.0  # times as wide as high, or the reverse. A panorama is seen in several
MOST_VIEWS = 12
MARGIN = 0.14  # around a candidate, as a share of its size
MOST_ENLARGED = 3
LEAST_ZOOM = 1.25  # a second look that is no closer than this would see the same
LEAST_AREA = 0.002  # of the view in which it is judged: anything less is a speck

# Logits of the outline and of the evidence that earn a closer look, and that make a subject.
CANDIDATE = -1.0, -2.5
SUBJECT = 0.0, 0.0


class View(NamedTuple):
    """What the finder makes of one window on the photo."""

    window: Box
    outline: NDArray[np.float32]
    evidence: NDArray[np.float32]

    def things(self, least: tuple[float, float], least_area: float = 0) -> tuple[Pixels, list[Box]]:
        """A mask of the things that reach both logits, and their boxes in the photo."""
        numbers, found = patches(cv2.compare(self.outline, least[0], cv2.CMP_GT))
        areas = np.array([0, *(area for _, area in found)])
        evidence = np.bincount(numbers.ravel(), self.evidence.ravel(), len(areas))
        kept = (evidence > least[1] * areas) & (areas > least_area * numbers.size)
        boxes = [box for (box, _), keep in zip(found, kept[1:], strict=True) if keep]
        mask = np.where(kept, 255, 0).astype(np.uint8)[numbers]
        return mask, [box.placed(mask.shape, self.window) for box in boxes]


def look(finder: Network, pixels: Pixels, window: Box) -> View:
    fit = Fit.nearest(window.shape, finder.shapes)
    planes = finder.run(fit.pad(shrink(pixels[window.slices], fit.content))).picture
    seen = planes[: math.ceil(fit.content[0] / 2), : math.ceil(fit.content[1] / 2)]
    outline, _, evidence = cv2.split((seen - np.float32(127.5)) * np.float32(LOGIT_RANGE / 127.5))
    return View(window, outline, evidence)


def first_windows(bounds: Box) -> list[Box]:
    """All of it, or overlapping parts of a panorama."""
    short, long = sorted(bounds.shape)
    if long <= LONGEST_VIEW * short:
        return [bounds]
    count = min(MOST_VIEWS, math.ceil(long / short / 1.3))
    step = long / (count + 0.4)
    spans = [(round(n * step), round((n + 1.4) * step)) for n in range(count)]
    is_wide = bounds.shape[1] == long
    return [Box(a, 0, b, short) if is_wide else Box(0, a, short, b) for a, b in spans]


def closer_window(candidate: Box, bounds: Box, working: Shape) -> Box:
    return candidate.with_margin(MARGIN, math.prod(working) / MOST_ENLARGED**2, bounds)


def find(finder: Network, pixels: Pixels) -> Pixels | None:
    """A mask that spans the photo, at a size of its own. None if there is no subject."""
    bounds = Box.whole(pixels.shape)
    first = [look(finder, pixels, window) for window in first_windows(bounds)]
    candidates = [box for view in first for box in view.things(CANDIDATE)[1]]
    windows = gather([closer_window(box, bounds, finder.shapes[0]) for box in candidates])[0]

    views: list[View] = []
    for window in windows:
        around = next((view for view in first if view.window & window == window), None)
        if around and around.window.area < LEAST_ZOOM**2 * window.area:
            views.append(around)
            continue
        view = look(finder, pixels, window)
        # The first look may have seen only a part of it.
        wider = window
        for box in view.things(SUBJECT, LEAST_AREA)[1]:
            wider |= box.with_margin(MARGIN / 2, 0, bounds)
        views.append(look(finder, pixels, wider) if wider.area > 1.12 * window.area else view)

    mask = None
    for view in views:
        kept, boxes = view.things(SUBJECT, LEAST_AREA)
        if boxes:
            mask = np.zeros(at_most(bounds.shape, MASK_PIXELS), np.uint8) if mask is None else mask
            draw(view, kept, mask[view.window.placed(bounds.shape, Box.whole(mask.shape)).slices])
    return mask


def draw(view: View, kept: Pixels, onto: Pixels) -> None:
    """Enlarging the logits, and not the mask, gives an outline with no steps in it."""
    logits = np.where(cv2.dilate(kept, None), view.outline, np.minimum(view.outline, 0) - 2)
    logits[(kept == 0) & (view.outline > 0)] = -2
    enlarged = cv2.resize(logits, onto.shape[::-1], interpolation=cv2.INTER_LINEAR)
    onto |= cv2.compare(enlarged, SUBJECT[0], cv2.CMP_GT)
