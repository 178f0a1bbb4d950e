"""Shrinks a photo, and fits it to the nearest of a model's working shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from mixergan.imaging.photo import Pixels, Shape, resize

MOST_STRETCH = 1.35  # a photo further than this from every working shape is padded
# A model may have a second, larger size. These are multiples of its first size.
LEAST_SECOND_SIZE = 1.25
LEAST_LARGE = 1.5  # a photo above this gets the second size


def at_most(shape: Shape, pixels: float) -> Shape:
    """The shape, shrunk if need be to that many pixels."""
    scale = min(1, math.sqrt(pixels / (shape[0] * shape[1])))
    return math.ceil(shape[0] * scale), math.ceil(shape[1] * scale)


def shrink(pixels: Pixels, shape: Shape) -> Pixels:
    """Like `resize` and several times as fast: it takes samples, and then only halves them."""
    ratios = [old / new for old, new in zip(pixels.shape, shape, strict=False)]
    if min(ratios) < 2:
        return resize(pixels, shape)
    samples = 4 if max(ratios) >= 3 else 2  # along each side of a new pixel
    pixels = stretch(pixels, (samples * shape[0], samples * shape[1]))
    return resize(resize(pixels, (2 * shape[0], 2 * shape[1])), shape)


def stretch(pixels: Pixels, shape: Shape) -> Pixels:
    """Bilinear, whether it grows or shrinks."""
    return pixels if pixels.shape[:2] == shape else cv2.resize(pixels, shape[::-1])


def is_second_size(shape: Sequence[int], first: Shape) -> bool:
    """Whether a working shape is of the larger size, in a model whose first shape is `first`."""
    return math.prod(shape) > LEAST_SECOND_SIZE**2 * math.prod(first)


def sized_for(photo: Shape, shapes: Sequence[Shape]) -> Sequence[Shape]:
    """The shapes of the size that suits the photo."""
    is_large = math.prod(photo) > LEAST_LARGE**2 * math.prod(shapes[0])
    return [shape for shape in shapes if is_second_size(shape, shapes[0]) == is_large] or shapes


@dataclass(frozen=True)
class Fit:
    canvas: Shape  # what the model takes
    content: Shape  # the size of the part of it that shows the photo
    corner: tuple[int, int] = (0, 0)  # that part's top and left

    @classmethod
    def nearest(cls, photo: Shape, shapes: Sequence[Shape]) -> "Fit":
        def excess(shape: Shape) -> float:
            """How many times wider the photo is than the shape."""
            return photo[1] / photo[0] * shape[0] / shape[1]

        suited = sized_for(photo, shapes)
        height, width = canvas = min(suited, key=lambda shape: abs(math.log(excess(shape))))
        height = min(height, math.ceil(height * MOST_STRETCH / excess(canvas)))
        width = min(width, math.ceil(width * MOST_STRETCH * excess(canvas)))
        return cls(canvas, (height, width))

    def inset(self, top: int, bottom: int, left: int, right: int) -> "Fit":
        """With the photo made smaller, if need be, to leave those margins on the canvas."""
        height = min(self.content[0], self.canvas[0] - top - bottom)
        width = min(self.content[1], self.canvas[1] - left - right)
        return Fit(self.canvas, (height, width), (top, left))

    def pad(self, pixels: Pixels) -> Pixels:
        (top, left), (height, width) = self.corner, self.content
        bottom, right = self.canvas[0] - top - height, self.canvas[1] - left - width
        return cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_REFLECT)

    def crop(self, pixels: Pixels) -> Pixels:
        (top, left), (height, width) = self.corner, self.content
        return pixels[top : top + height, left : left + width]
