"""A decoded picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mixergan.imaging.bands import for_each_band

Pixels = NDArray[np.uint8]
Shape = tuple[int, int]  # height, width


def resize(pixels: Pixels, shape: Shape) -> Pixels:
    """Averages areas along an axis that shrinks, and is bicubic along one that grows."""
    shrunk = min(shape[0], pixels.shape[0]), min(shape[1], pixels.shape[1])
    for step, method in ((shrunk, cv2.INTER_AREA), (shape, cv2.INTER_CUBIC)):
        if step != pixels.shape[:2]:
            pixels = cv2.resize(pixels, step[::-1], interpolation=method)
    return pixels


def multiply_by_alpha(pixels: Pixels, alpha: Pixels, *, undo: bool = False) -> None:
    """In place."""
    operation, scale = (cv2.divide, 255) if undo else (cv2.multiply, 1 / 255)

    def apply(rows: slice) -> None:
        operation(pixels[rows], cv2.merge([alpha[rows]] * 3), dst=pixels[rows], scale=scale)

    for_each_band(len(alpha), alpha.shape[1], apply)


@dataclass
class Photo:
    """Upright sRGB pixels, with their opacity if any of them is transparent."""

    pixels: Pixels
    alpha: Pixels | None = None
    duration: float = 0  # the milliseconds that it is shown for, as a frame of an animation

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1]

    def part(self, slices: tuple[slice, slice]) -> "Photo":
        """It shares this photo's memory."""
        return Photo(self.pixels[slices], None if self.alpha is None else self.alpha[slices])

    def flattened(self) -> Pixels:
        """As it looks on white: colours hidden under transparency stay hidden."""
        if self.alpha is None:
            return self.pixels
        ink = ~self.pixels
        multiply_by_alpha(ink, self.alpha)
        return cv2.bitwise_not(ink, dst=ink)

    def shrink(self, shape: Shape) -> None:
        if self.alpha is None:
            self.pixels = resize(self.pixels, shape)
        elif shape != self.shape:  # colours count by their opacity, or hidden ones would bleed
            multiply_by_alpha(self.pixels, self.alpha)
            self.pixels, self.alpha = resize(self.pixels, shape), resize(self.alpha, shape)
            multiply_by_alpha(self.pixels, self.alpha, undo=True)

    def to_image(self) -> Image.Image:
        image = Image.fromarray(self.pixels)
        if self.alpha is not None:
            image.putalpha(Image.fromarray(self.alpha))
        return image
