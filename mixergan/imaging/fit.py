"""Fits a photo to the nearest of a model's working shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from mixergan.imaging.photo import Pixels, Shape

MOST_STRETCH = 1.35  # a photo further than this from every working shape is padded


@dataclass(frozen=True)
class Fit:
    canvas: Shape  # what the model takes
    content: Shape  # the part of it, from the top left, that shows the photo

    @classmethod
    def nearest(cls, photo: Shape, shapes: Sequence[Shape]) -> "Fit":
        def excess(shape: Shape) -> float:
            """How many times wider the photo is than the shape."""
            return photo[1] / photo[0] * shape[0] / shape[1]

        height, width = canvas = min(shapes, key=lambda shape: abs(math.log(excess(shape))))
        height = min(height, math.ceil(height * MOST_STRETCH / excess(canvas)))
        width = min(width, math.ceil(width * MOST_STRETCH * excess(canvas)))
        return cls(canvas, (height, width))

    def pad(self, pixels: Pixels) -> Pixels:
        below, beside = self.canvas[0] - self.content[0], self.canvas[1] - self.content[1]
        return cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REFLECT)

    def crop(self, pixels: Pixels) -> Pixels:
        return pixels[: self.content[0], : self.content[1]]
