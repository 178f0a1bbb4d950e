"""Finds the subjects: a look at the whole photo, and then a closer one at each candidate."""

import math
from collections.abc import Container, Sequence
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mixergan.imaging import Pixels, Shape
from mixergan.pipeline.boxes import Box, gather, patches
from mixergan.pipeline.fit import Fit, at_most, shrink
from mixergan.pipeline.network import Network

Logits = NDArray[np.float32]

LOGIT_RANGE = 8  # the finder's bytes stand for logits from minus this to plus this
EXTRAS = ("eyes", "muzzles", "seams")  # a finder's options, each of which adds a plane
MASK_PIXELS = 2**20
LONGEST_VIEW = 2.0  # times as wide as high, or the reverse. A panorama is seen in several
MOST_VIEWS = 12
MARGIN = 0.14  # around a candidate, as a share of its size
MOST_ENLARGED = 3
LEAST_ZOOM = 1.25  # a second look that is no closer than this would see the same
LEAST_AREA = 0.002  # of the view in which it is judged: anything less is a speck
SMALL = 0.03  # a thing is small if its box covers less than this share of a first view


class Bar(NamedTuple):
    """The logits that a thing has to reach."""

    edge: float  # of the outline, at each of its pixels
    outline: float  # on average
    evidence: float  # on average


# A photo is edited only if one thing in it is plainly the subject, from afar and from close up.
# Less is asked of the rest, which are then most likely its parts or its companions.
CANDIDATE = Bar(-1, -1, -2.5)  # earns a closer look
NOTICED = Bar(0, 0, 0)
DISTANT = Bar(0, 1, -2.5)  # enough to notice a small thing: scenery drowns its evidence
PLAIN = Bar(0, 3, 1)
COMPANION = Bar(0, 1.5, 0)


class Things:
    """The connected parts of a view whose outline logits are over `edge`."""

    def __init__(self, outline: Logits, evidence: Logits, edge: float) -> None:
        self.numbers, found = patches(cv2.compare(outline, edge, cv2.CMP_GT))
        self.boxes, self.areas = [box for box, _ in found], np.array([area for _, area in found])
        inside = self.numbers > 0
        self.outlines, self.evidences = (
            np.bincount(self.numbers[inside], plane[inside])[1:] / self.areas
            for plane in (outline, evidence)
        )

    def clear(self, bar: Bar, least_area: float) -> NDArray[np.bool_]:
        is_large = self.areas > least_area * self.numbers.size
        return is_large & (self.outlines > bar.outline) & (self.evidences > bar.evidence)


class View:
    """What the finder makes of one window on the photo."""

    def __init__(self, window: Box, planes: Sequence[Logits], options: Container[str] = ()) -> None:
        outline, _, evidence, *extras = planes
        self.window, self.outline = window, outline
        self.extras = dict(zip((name for name in EXTRAS if name in options), extras, strict=True))
        self.things = cache(partial(Things, outline, evidence))

    def boxes(self, bar: Bar, least_area: float = LEAST_AREA) -> list[Box]:
        """Of the things that clear the bar, in the photo's pixels."""
        things = self.things(bar.edge)
        kept = compress(things.boxes, things.clear(bar, least_area))
        return [box.placed(self.outline.shape, self.window) for box in kept]

    def noticed(self) -> list[Box]:
        distant = [box for box in self.boxes(DISTANT, 0) if box.area < SMALL * self.window.area]
        return self.boxes(NOTICED, 0) + distant

    def draw(self, bar: Bar, *, onto: Pixels) -> None:
        """Enlarging the logits, and not the mask, gives an outline with no steps in it."""
        things = self.things(bar.edge)
        if (kept := things.clear(bar, LEAST_AREA)).any():
            rejected = np.array([False, *~kept]).take(things.numbers)
            logits = np.where(rejected, np.float32(-2), self.outline)
            onto |= cv2.compare(cv2.resize(logits, onto.shape[::-1]), bar.edge, cv2.CMP_GT)


def look(finder: Network, pixels: Pixels, window: Box) -> View:
    fit = Fit.nearest(window.shape, finder.shapes)
    planes = finder.run(fit.pad(shrink(pixels[window.slices], fit.content))).picture
    seen = planes[: math.ceil(fit.content[0] / 2), : math.ceil(fit.content[1] / 2)]
    logits = (seen - np.float32(127.5)) * np.float32(LOGIT_RANGE / 127.5)
    return View(window, cv2.split(logits), finder.options)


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


def look_closer(finder: Network, pixels: Pixels, window: Box, first: list[View]) -> View:
    for view in first:
        if view.window & window == window and view.window.area < LEAST_ZOOM**2 * window.area:
            return view
    view, wider = look(finder, pixels, window), window
    for box in view.boxes(COMPANION):  # the first look may have seen only a part of it
        wider |= box.with_margin(MARGIN / 2, 0, Box.whole(pixels.shape))
    return look(finder, pixels, wider) if wider.area > 1.12 * window.area else view


def find_subjects(finder: Network, pixels: Pixels) -> list[View]:
    """Close views that hold all of the subjects between them. With no subject there are none."""
    bounds = Box.whole(pixels.shape)
    first = [look(finder, pixels, window) for window in first_windows(bounds)]
    if not (noticed := [box for view in first for box in view.noticed()]):
        return []

    candidates = [box for view in first for box in view.boxes(CANDIDATE, 0)]
    windows = gather([closer_window(box, bounds, finder.shapes[0]) for box in candidates])[0]
    views = [look_closer(finder, pixels, window, first) for window in windows]
    plain = [box for view in views for box in view.boxes(PLAIN)]
    return views if any((near & far).area for near in plain for far in noticed) else []


def mask_of(views: list[View], bounds: Box) -> Pixels:
    """The subjects' mask. It spans the photo, at a size of its own."""
    mask = np.zeros(at_most(bounds.shape, MASK_PIXELS), np.uint8)
    for view in views:
        part = view.window.on_map(bounds, mask.shape)
        view.draw(COMPANION, onto=mask[part.slices])
    return mask
