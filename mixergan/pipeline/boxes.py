"""Rectangles of pixels, and the rectangles that a mask's subjects occupy."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mixergan.imaging import Pixels, Shape

MOST_GROUPS = 12  # each costs a run of a network


class Box(NamedTuple):
    left: int
    top: int
    right: int  # one past the last column
    bottom: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Box":
        return cls(0, 0, shape[1], shape[0])

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        return math.prod(max(0, side) for side in self.shape)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def __or__(self, other: "Box") -> "Box":
        """The smallest box that holds both."""
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def __and__(self, other: "Box") -> "Box":
        """What both cover. Its area is 0 if they are apart."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def within(self, outer: "Box") -> "Box":
        """The same pixels, counted from the corner of `outer`."""
        x, y = outer.left, outer.top
        return Box(self.left - x, self.top - y, self.right - x, self.bottom - y)

    def placed(self, shape: tuple[int, ...], outer: "Box") -> "Box":
        """Where this part of a picture of that shape lies when the picture is fitted to `outer`."""
        down, across = outer.shape[0] / shape[0], outer.shape[1] / shape[1]
        return outer & Box(
            outer.left + math.floor(self.left * across),
            outer.top + math.floor(self.top * down),
            outer.left + math.ceil(self.right * across),
            outer.top + math.ceil(self.bottom * down),
        )

    def on_map(self, outer: "Box", shape: tuple[int, ...]) -> "Box":
        """Where this part of `outer` lies when `outer` is resized to that shape."""
        return self.within(outer).placed(outer.shape, Box.whole(shape))

    def resized(self, height: float, width: float, bounds: "Box") -> "Box":
        """About the same centre, moved and if need be cut so as to stay within `bounds`."""
        height = max(1, min(round(height), bounds.shape[0]))
        width = max(1, min(round(width), bounds.shape[1]))
        top = min(max((self.top + self.bottom - height) // 2, bounds.top), bounds.bottom - height)
        left = min(max((self.left + self.right - width) // 2, bounds.left), bounds.right - width)
        return Box(left, top, left + width, top + height)

    def with_margin(self, share: float, least_area: float, bounds: "Box") -> "Box":
        """Wider on every side by that share of its size, and by more if it is still too small."""
        height, width = (side + 2 * share * math.sqrt(self.area) for side in self.shape)
        growth = max(1, math.sqrt(least_area / (height * width)))
        return self.resized(height * growth, width * growth, bounds)


def gather(boxes: list[Box]) -> tuple[list[Box], list[int]]:
    """Windows that hold the boxes, and the index of each box's window.

    A box joins a larger one's window if that hardly grows by it, or if there are too many.
    """
    windows: list[Box] = []
    membership = [0] * len(boxes)
    for index, box in sorted(enumerate(boxes), key=lambda pair: -pair[1].area):
        growths = [(window | box).area / window.area for window in windows]
        if growths and (min(growths) < 1.25 or len(windows) == MOST_GROUPS):
            membership[index] = nearest = growths.index(min(growths))
            windows[nearest] |= box
        else:
            membership[index] = len(windows)
            windows.append(box)
    return windows, membership


def patches(mask: Pixels) -> tuple[np.ndarray, list[tuple[Box, int]]]:
    """The connected white parts: a map of their numbers from 1, and each one's box and area."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats((mask > 127).view(np.uint8))
    return numbers, [(Box(x, y, x + w, y + h), area) for x, y, w, h, area in stats[1:].tolist()]
