"""Finds an animal's eyes and muzzle. The painter is too small to tell where they are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mixergan.imaging import Pixels
from mixergan.pipeline.boxes import Box, patches
from mixergan.pipeline.find import Logits, View, look
from mixergan.pipeline.network import Network

CANDIDATE, SURE = -3, 0.5  # the logits that earn a closer look, and that make an eye or a muzzle
ZOOM = 2.5  # of the closer look
LARGE = 16  # an eye that covers this many pixels of the finder's output needs no closer look
MOST_LOOKS = 3


class Part(NamedTuple):
    """An eye or a muzzle."""

    window: Box  # about twice its size
    logits: Logits  # span the window, at a size of their own

    @property
    def is_large(self) -> bool:
        return int(np.count_nonzero(self.logits > SURE)) >= LARGE


def parts_in(view: View, name: str, bar: float) -> list[Part]:
    """Those on a subject that reach the bar in one of the view's planes, the surest first."""
    if (plane := view.extras.get(name)) is None:
        return []
    is_subject = cv2.dilate(cv2.compare(view.outline, 0, cv2.CMP_GT), None)
    parts = []
    for box, _ in patches(cv2.compare(plane, bar, cv2.CMP_GT) & is_subject)[1]:
        height, width = (2 * side + 6 for side in box.shape)
        box = box.resized(height, width, Box.whole(plane.shape))
        parts.append(Part(box.placed(plane.shape, view.window), plane[box.slices]))
    return sorted(parts, key=lambda part: -part.logits.max())


class Faces(NamedTuple):
    eyes: Sequence[Part] = ()
    muzzles: Sequence[Part] = ()

    def within(self, window: Box) -> "Faces":
        """The parts that reach into the window, placed in it."""

        def placed(parts: Sequence[Part]) -> list[Part]:
            return [
                Part(box.within(window), logits) for box, logits in parts if (box & window).area
            ]

        return Faces(placed(self.eyes), placed(self.muzzles))


def find_faces(finder: Network, pixels: Pixels, views: list[View]) -> Faces:
    """In a view of a whole animal an eye is a dot, so it gets a closer look."""
    closer: list[View] = []

    def is_seen(eye: Part) -> bool:
        return not eye.is_large and any(v.window & eye.window == eye.window for v in closer)

    for view in views:
        side = math.sqrt(view.window.area) / ZOOM
        if 2 * side < finder.shapes[0][0]:  # the photo has too few pixels to show more
            continue
        for eye in parts_in(view, "eyes", CANDIDATE):
            if not (eye.is_large or is_seen(eye) or len(closer) == MOST_LOOKS):
                window = eye.window.resized(side, side, Box.whole(pixels.shape))
                closer.append(look(finder, pixels, window))
    far = [eye for view in views for eye in parts_in(view, "eyes", SURE) if not is_seen(eye)]
    eyes = far + [eye for view in closer for eye in parts_in(view, "eyes", SURE)]

    muzzles: list[Part] = []
    for view in views + closer:  # a closer view may cut a muzzle off, so it only adds missed ones
        seen = [muzzle.window for muzzle in muzzles]
        found = parts_in(view, "muzzles", SURE)
        muzzles += [new for new in found if not any((new.window & box).area for box in seen)]
    return Faces(eyes, muzzles)
